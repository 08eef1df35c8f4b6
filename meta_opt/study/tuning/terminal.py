"""The table of trials or variants that ends a run."""

import shlex
from pathlib import Path

from meta_opt.report.terminal import Summary, print_table


def show(summary: Summary) -> None:
    print(
        "\n{complete} trials complete, {pruned} pruned, {failed} failed\n".format(
            **summary["evaluations"]
        )
    )
    if variants := summary["variants"]:
        columns = {
            "variant": "{variant}",
            "seeds": "{seeds}",
            "test MSE": "{test_mse:.2e}",
            "range": "{test_mse_range[0]:.2e} to {test_mse_range[1]:.2e}",
        }
        if is_of_cells := "own_test_mse" in variants[0]:
            columns |= {"pixels": "{test_pixel_accuracy:.1%}", "own MSE": "{own_test_mse:.2e}"}
            columns |= {"own pixels": "{own_test_pixel_accuracy:.1%}"}
        columns |= {"CPU s": "{seconds:.0f}"}
        print_table(
            [*columns], [[form.format(**row) for form in columns.values()] for row in variants]
        )
        if is_of_cells:
            print("\n'own' is on fresh cells from the generator that a variant trained on.")
        return
    best = summary["designs"][0]
    keys = [key for key in (*summary["keys"], "validation_error", "test_mse") if key in best]
    cells = [f"{best[key]:.3g}" if isinstance(best[key], float) else str(best[key]) for key in keys]
    print_table(["best trial", str(best["trial"])], [*map(list, zip(keys, cells, strict=True))])


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    recipe = shlex.quote(str(folder / summary["best_recipe"]))
    return "Train", f"{program} surrogate train {recipe} --out my-model"
