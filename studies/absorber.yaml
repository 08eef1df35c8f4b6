# A single absorbing cell and its stack, 8-18 GHz in 5 mm, that holds up 30 degrees off normal
# yaml-language-server: $schema=study.schema.json
problem: stack
seed: 0

cells: 1
period_mm: 8
band_ghz: [8, 18]
max_thickness_mm: 5
films: 1
materials: [RT/duroid 5880, RO4003C, Rohacell 31]
min_feature_mm: 0.2

angles_deg: [30]             # the objective is the worst of normal incidence, TE and TM
tolerances: {optimise: false}    # true adds the corners of the tolerances to it

search: {evaluations: 2560}
polish: {starts: 18, rounds: 3}
