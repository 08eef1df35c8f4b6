name: inverse
problem: inverse
seed: 0
model: default
stack:
  period_mm: 8.0
  layers:
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  - {sheet_ohms: 100.0}
  - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal
min_feature_mm: 0.2
caution: 1.0
evaluator:
  gap_mm: 0.0
  function: mine.py:simulate
  options: {}
  version: ''
changes: {}
learning: {rounds: 0, cells: 512, choose: search, epochs: 4, learning_rate: 0.0002}
target:
- {gap_mm: 0.0, file: own/0.csv, match: amplitude}
tolerance_mse: 1e-05
polish: {candidates: 1, flips: 0, steps: 0}
search:
  optimiser: ga
  population: 4
  options: {mutations: 1.0}
  generations: 1
