# From nothing to a verified pair on your own stack: solve a dataset, train a model, search
# yaml-language-server: $schema=study.schema.json
problem: pair
seed: 0
model: auto                  # trained for the stack, films and band below, and cached
# changes: {training.samples: 50000}    # to that model's recipe

stack:                       # from the lit side down
  period_mm: 10
  layers:
    - {thickness_mm: 4.5, eps_r: 2.2, tan_delta: 0.0009}
    - {sheet_ohms: 50}       # the patterned film; films_ohms overrides its value
    - {thickness_mm: 4.5, eps_r: 2.65, tan_delta: 0.002}
  backing: metal

band_ghz: [5, 15]
films_ohms: [25, 50, 100]
min_feature_mm: 0.25

polish:
  rounds: 4
  goals:
    - {}
    - {phase_error_deg: 50}
    - {phase_error_deg: 37, random_starts: 18}

full_wave: {rounds: 1}       # each goal's best pair as the finite panel, which ranks them
