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
films_ohms: [25.0, 50.0, 100.0]
min_feature_mm: 0.2
caution: 1.0
changes: {}
learning: {rounds: 0, cells: 512, choose: search, epochs: 4, learning_rate: 0.0002}
band_ghz: [6.0, 18.0]
gamma_floor: 0.15
angles_deg: [30.0]
polish:
  goals:
  - {}
  starts: 1
  rounds: 1
  steps: 20
  flips: 0
panel: {supercell: 2, rows: 8, columns: 8}
full_wave: {rounds: 1, designs: 1, caution: 0.0}
tolerances: {sheet_percent: 5.0, etch_mm: 0.025, thickness_percent: 2.0, eps_r_percent: 2.0, optimise: false}
search:
  optimiser: nsga2
  population: 4
  options: {mutations: 1.0}
  generations: 1
