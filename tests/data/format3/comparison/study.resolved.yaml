name: compare_optimisers
problem: compare
seed: 0
problems:
- name: inverse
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
  problem: inverse
optimisers:
- name: adam
  optimiser: adam
  population: 2
  options: {iterations: 150, step: 0.02}
  space: latent
  pixels: 10
- name: ga
  optimiser: ga
  population: 32
  options: {mutations: 1.0}
  space: pixels
  pixels: 10
seeds: 2
budget: {evaluations: 20}
gradient_cost: 2
tuning:
  trials: 2
  seeds: 1
  budget: {evaluations: 4}
checks: 10
training_hours: 3.1
