name: rcs_pair
problem: pair
seed: 0
model: default
changes: {}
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
learning: {rounds: 0, cells: 512, choose: search, epochs: 4, learning_rate: 0.0002}
band_ghz: [6.0, 18.0]
gamma_floor: 0.15
polish:
  goals:
  - {}
  starts: 1
  rounds: 0
  steps: 150
search: {optimiser: nsga2, population: 4, generations: 2}
