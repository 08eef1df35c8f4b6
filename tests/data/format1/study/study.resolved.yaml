model: default
stack:
  period_mm: 8.0
  layers:
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  - {sheet_ohms: 100.0}
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal
band_ghz: [6.0, 18.0]
films_ohms: [25.0, 50.0, 100.0]
gamma_floor: 0.15
min_feature_mm: 0.2
polish:
  goals:
  - {}
  starts: 2
  rounds: 0
  steps: 150
name: rcs_pair
problem: pair
seed: 0
search: {optimiser: nsga2, population: 4, generations: 1}
