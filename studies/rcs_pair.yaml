# A 0/1 cell pair for a 6-18 GHz chessboard, verified by the solver
# yaml-language-server: $schema=study.schema.json
problem: pair
seed: 0
model: default               # a shipped model, a model's folder, or auto for another stack

stack:                       # from the lit side down
  period_mm: 8
  layers:
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    - {sheet_ohms: 100}      # the patterned film; films_ohms overrides its value
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
  backing: metal

band_ghz: [6, 18]
films_ohms: [25, 50, 100]    # ohm per square; both cells share one film
gamma_floor: 0.15            # a phase counts only while both cells reflect this much
min_feature_mm: 0.2          # the narrowest line and gap

learning: {rounds: 0}        # active learning: solve, fine-tune and search again, so many times

search:                      # on the surrogate
  optimiser: nsga2
  population: 128
  generations: 20

polish:                      # on the solver
  starts: 6                  # pairs for each goal in each round
  rounds: 3
  steps: 80
  goals:                     # the most reduction, within these limits
    - {}
    - {within_tolerances: true}                          # on 90% of boards
    - {phase_error_deg: 37, sheet_ohms: 25, starts: 9, random_starts: 18}
    - {sheet_ohms: 100, starts: 3}                       # the published design's film

full_wave:                   # each goal's best pair as the finite panel, which ranks them
  rounds: 1                  # each further round polishes with what the last one found
panel: {supercell: 6, rows: 8, columns: 8}
# supercells: [4, 6, 8]      # sizes to choose among, for a panel of that size
angles_deg: []               # such as [30]: maximise the worst of normal, TE and TM
tolerances: {sheet_percent: 5, etch_mm: 0.025, thickness_percent: 2, eps_r_percent: 2}
