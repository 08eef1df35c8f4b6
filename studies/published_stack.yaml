# The best finite panel on the published stack and its 100 ohm film
# yaml-language-server: $schema=study.schema.json
problem: pair
seed: 0

films_ohms: [100]
polish: {starts: 27, rounds: 3}
full_wave: {rounds: 3, designs: 2}
tolerances: {pass_db: 14}
