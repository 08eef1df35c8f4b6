name: flexible_worst_case
problem: worst_case
seed: 0
model: field
sector:
  theta_deg: [25.0, 35.0]
  phi_deg: [90.0]
  polarisation: both
  measure: mean
candidates: 1
search:
  optimiser: adam
  population: 2
  options: {iterations: 150, step: 0.02}
  evaluations: 6
