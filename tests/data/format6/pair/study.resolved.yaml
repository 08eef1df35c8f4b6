name: rcs_pair
problem: pair
seed: 0
model: default
stack:
  period_mm: 8.0
  layers:
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  - {sheet_ohms: 100.0}
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal
films_ohms: [25.0]
min_feature_mm: 0.2
caution: 1.0
changes: {}
learning: {rounds: 0, cells: 512, choose: search, epochs: 4, learning_rate: 0.0002}
band_ghz: [6.0, 18.0]
gamma_floor: 0.15
angles_deg: []
polish:
  goals:
  - {}
  - {phase_error_deg: 35.0}
  starts: 1
  rounds: 1
  steps: 40
  flips: 0
panel: {supercell: 2, rows: 2, columns: 2}
full_wave: {rounds: 1, designs: 1, caution: 0.15}
tolerances: {sheet_percent: 5.0, etch_mm: 0.025, thickness_percent: 2.0, eps_r_percent: 2.0, optimise: false}
search:
  optimiser: nsga2
  population: 4
  options: {mutations: 1.0}
  generations: 1
