# Eight optimisers on inverse design and on the pair, on one budget, ranked by the solver
# yaml-language-server: $schema=study.schema.json
problem: compare
seed: 0
seeds: 15                    # runs of each optimiser on each problem
budget: {evaluations: 400}   # of one run; or {seconds: 5}. Raise it or seeds to continue
gradient_cost: 2             # the evaluations that a value with its gradient is charged

problems:
  - name: inverse design     # each seed matches another unseen cell's spectrum; or give a target
    problem: inverse
  - name: pair               # the most reduction over the band, by local periodicity
    problem: pair
    band_ghz: [6, 18]
    films_ohms: [25]

optimisers:                  # latents on the surrogate, unless pixels on the solver
  - {name: Latent gradient, optimiser: adam}
  - {name: PSO, optimiser: pso}
  - {name: GA, optimiser: ga}
  - {name: GA on pixels, optimiser: ga, space: pixels}
  - {name: Binary PSO on pixels, optimiser: binary-pso, space: pixels}
  - {name: CMA-ES, optimiser: cmaes}
  - {name: TPE, optimiser: tpe}
  - {name: Random search, optimiser: random}

tuning:                      # the same for every optimiser, on other seeds and targets
  trials: 4
  seeds: 2
  budget: {evaluations: 400}

training_hours: 3.1          # of the default model on one core, for the break-even count
