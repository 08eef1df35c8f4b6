# A flexible sheet's RCS over random shapes: mean, deviation and bands, beside the solver's
# yaml-language-server: $schema=study.schema.json
problem: uncertainty
seed: 1
model: flexible-crosses      # or flexible-loops, or a model's folder; it holds the sheet and the wave
# heights_m: [0.02, 0.03]    # a part of the model's range

shapes: 100000               # for the surrogate
solver_shapes: 100           # others, for the solver; raise it to continue
tails: [0.05, 0.25]          # the bands: 5 to 95%, and 25 to 75%
