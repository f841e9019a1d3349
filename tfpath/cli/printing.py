"""Results on standard output."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from pandas import DataFrame

    from tfpath import Plan


def finish(results: DataFrame, output: Path) -> None:
    """Print the rows, whose messages have already gone to standard error, and set the status."""
    shown = results.drop(columns="message").round(3).astype(object)
    print(shown.where(shown.notna(), "-").to_string(index=False))
    print(f"Report: {output / 'index.html'}", file=sys.stderr)
    raise typer.Exit(int((results["status"] == "failed").any()))


def print_fields(fields: dict[str, Any], indent: str = "") -> None:
    for name, value in fields.items():
        match value:
            case dict() if value:
                print(f"{indent}{name}:")
                print_fields(value, f"{indent}  ")
            case [dict(), *_]:
                print(f"{indent}{name}:")
                for index, item in enumerate(value):
                    print(f"{indent}  {index}: {', '.join(f'{k} {v:g}' for k, v in item.items())}")
            case float():
                print(f"{indent}{name}: {value:.6g}")
            case _:
                print(f"{indent}{name}: {'none' if value is None else value}")


def print_scores(title: str, metrics: dict[str, Any]) -> None:
    if "aji" in metrics:
        _print_nuclei_scores(title, metrics)
    elif "dor" in metrics:
        from tfpath.tasks.spatial.scoring import stated

        names = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
        scores = ", ".join(f"{name} {stated(metrics, key)}" for key, name in names.items())
        print(f"{title}: {scores} on {metrics['patients']:,} patients")
    else:
        _print_class_scores(title, metrics)


def _print_nuclei_scores(title: str, metrics: dict[str, Any]) -> None:
    from tfpath.report.content import decimal

    names = {"aji": "AJI", "pq": "PQ", "map": "mAP", "f1_0.5": "F1 at IoU 0.5"}
    scores = ", ".join(f"{name} {decimal(metrics[key])}" for key, name in names.items())
    print(f"{title}: {scores} on {metrics['images']:,} images")


def _print_class_scores(title: str, metrics: dict[str, Any]) -> None:
    from tfpath.report.scores import stated

    names = {"auc": "AUC", "f1": "F1", "weighted_kappa": "weighted κ", "coverage": "coverage"}
    unit = "tiles" if "tumor" in metrics["auc_per_class"] else "slides"
    names["within_one"] = "within one class"
    scores = ", ".join(
        f"{of} {stated(metrics, key)}" for key, of in names.items() if key in metrics
    )
    print(f"{title}: {scores} on {metrics['slides']:,} {unit}")


def print_comparison(rows: list[dict[str, Any]]) -> None:
    import pandas as pd

    print(pd.DataFrame(rows).round(3).to_string(index=False))


def print_checks(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        print(
            f"{row['network']} on {row['runtime']}: {'agrees' if row['agrees'] else 'DISAGREES'}\n"
            f"  agreement: {row['changed']:,} of {row['answers']:,} answers changed; the largest "
            f"difference is {row['largest_difference']:.2g}\n"
            f"  speed: {row['ms_per_input']:.3g} ms for each input\n"
            f"  memory: {row['memory_mb']:,} MB for the whole process"
        )


def print_plan(plan: Plan) -> None:
    print_comparison(plan.sets)
    minutes = max(round(plan.seconds / 60), 1)
    span = f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    print(f"Estimated time: roughly {span} on this CPU, or less if training stops early.")


def print_survival(result: dict[str, Any]) -> None:
    from tfpath.report.content import counted, decimal, p_value

    def counts(of: dict[str, Any]) -> str:
        return f"{counted(of['n'], 'patient')}, {counted(of['events'], 'event')}"

    print(counts(result))
    for compared in result["comparisons"]:
        print(f"{compared['by']}: log-rank p {p_value(compared['logrank']['p'])}")
        for group in compared["groups"]:
            rate = decimal(group["five_year"])
            print(f"  {group['group']}: {counts(group)}, five-year rate {rate}")
        for kind, model in compared["cox"].items():
            print(f"  {kind} Cox, {model['n']:,} patients: C-index {decimal(model['concordance'])}")
            for term in (term for term in model["terms"] if term["hr"] is not None):
                ratio = "{hr:.2f} ({hr_lower:.2f} to {hr_upper:.2f})".format_map(term)
                print(f"    {term['term']}: hazard ratio {ratio}, p {p_value(term['p'])}")
            for note in model["notes"]:
                print(f"    {note}")
