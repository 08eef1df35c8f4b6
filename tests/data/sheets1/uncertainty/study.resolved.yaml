name: flexible_uncertainty
problem: uncertainty
seed: 1
model: field
shapes: 100
solver_shapes: 3
tails: [0.05, 0.25]
