# One cell that matches a spectrum, or keeps limits on it, verified by the solver
# yaml-language-server: $schema=study.schema.json
problem: inverse
seed: 0
model: default               # or published, a model's folder, or auto for another stack

# A spectrum file such as `meta-opt cell solve` prints, a list of them, or a folder of them.
target: example_spectrum.csv
# Or limits:
# target:
#   - {band_ghz: [8, 12], max_db: -15}
#   - {band_ghz: [16, 18], min_db: -10, phase_deg: [-45, 45]}
tolerance_mse: 1e-5          # a spectrum counts as reached below this

stack:                       # from the lit side down
  period_mm: 8
  layers:
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    - {sheet_ohms: 100}      # the patterned film; add films_ohms to choose among several
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal
min_feature_mm: 0.2          # the narrowest line and gap

search:                      # Adam on the latent
  starts: 8                  # for each target
  iterations: 500
  learning_rate: 0.05
  threshold: 1e-6

polish:                      # on the solver
  candidates: 4
  flips: 2000
  steps: 120
