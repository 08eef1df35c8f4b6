# A flexible sheet's shapes with the highest and lowest RCS over a sector, verified by the solver
# yaml-language-server: $schema=study.schema.json
problem: worst_case
seed: 0
model: flexible-crosses      # or flexible-loops, or a model's folder; it holds the sheet and the wave
# heights_m: [0.02, 0.03]    # a part of the model's range

sector:
  theta_deg: [25, 35]
  phi_deg: [90]              # of the model's cuts
  polarisation: both         # or V, or H
  measure: mean              # of square metres; or peak

search:                      # once for the highest, and once for the lowest
  optimiser: adam            # or pso, ga, de or cmaes; tpe and gp suit a few hundred evaluations
  population: 16
  evaluations: 4800
candidates: 4                # unlike shapes that the solver verifies, for each
