def show(summary):
    print(f"They add up to {summary['total']}.")


def next_step(summary, folder, program):
    return "Largest", str(folder / summary["designs"][0]["path"])
