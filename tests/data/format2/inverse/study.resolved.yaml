name: inverse_design
problem: inverse
seed: 0
model: m
changes: {}
stack:
  period_mm: 8.0
  layers:
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  - {sheet_ohms: 100.0}
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal
min_feature_mm: 0.2
caution: 1.0
learning: {rounds: 1, cells: 16, choose: search, epochs: 1, learning_rate: 0.0002}
target: [t.csv]
tolerance_mse: 1e-05
polish: {candidates: 1, flips: 8, steps: 0}
search: {optimiser: adam, starts: 2, iterations: 5, learning_rate: 0.05, threshold: 1e-06}
