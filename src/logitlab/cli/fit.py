"""`logitlab fit`."""

from typing import Annotated, Any

from typer import Option

from logitlab.api import fitting
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Classes,
    Data,
    Decimal,
    Header,
    Json,
    Names,
    Offset,
    Target,
    Weights,
)
from logitlab.errors import InputError

_SWITCHES = {"true": True, "yes": True, "false": False, "no": False, "none": False}


def _model(metavar: str | None, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="The model")


def fit(
    data: Data,
    target: Target = None,
    out: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    lam: Annotated[
        float | None, _model("NUMBER", "The ridge penalty, 1/C. 0 is maximum likelihood.")
    ] = None,
    standardize: Annotated[
        str,
        _model(
            "true|shared|false",
            "What the penalty sees: terms of unit deviation, columns over their one largest "
            "magnitude (for pixels and counts), or raw terms.",
        ),
    ] = "true",
    degree: Annotated[int, _model("N", "Use all polynomial terms up to this degree.")] = 1,
    orders: Annotated[str | None, _model("1,3", "Use only terms of these degrees.")] = None,
    expand: Annotated[str | None, _model("A,B", "Expand only these columns.")] = None,
    multiclass: Annotated[
        str, _model("multinomial|ovr", "ovr is each class against the rest.")
    ] = "multinomial",
    positive: Annotated[
        str | None, _model("CLASS", "The class whose log-odds are modelled.")
    ] = None,
    class_weight: Annotated[
        str | None, _model("balanced|A=2,B=1", "Weights for classes. They shift probabilities.")
    ] = None,
    intercept: Annotated[bool, _model(None, "Whether the model has an intercept.")] = True,
    seed: Annotated[int, _model("N", "The seed of all sampling.")] = 0,
    classes: Classes = None,
    weights: Weights = None,
    offset: Offset = None,
    as_json: Json = False,
    names: Names = None,
    header: Header = None,
    decimal: Decimal = None,
) -> None:
    """Fit a model, and print it with its scores.

    Example: logitlab fit exams.csv --target admitted --lam 0 -o exams.logit
    """
    arguments.check_output(out, data, target)
    options: dict[str, Any] = {
        "standardize": _SWITCHES.get(standardize.lower(), standardize.lower()),
        "multiclass": multiclass,
        "class_weight": _class_weight(class_weight),
    }
    with output.showing_progress():
        model = fitting.fit(
            arguments.file(data, names, header, decimal),
            target,
            lam=lam,
            degree=degree,
            orders=arguments.numbers(orders, "--orders", int),
            expand=arguments.items(expand),
            weights=weights,
            offset=offset,
            positive=positive,
            classes=arguments.items(classes),
            intercept=intercept,
            seed=seed,
            **options,
        )
        if out is not None:
            model.save(out)
    if as_json:
        output.print_json(output.model_as_json(model))
        return
    output.print_fit(model)
    print("\nNot saved: add -o MODEL to keep it." if out is None else f"\nSaved to {out}")


def _class_weight(text: str | None) -> str | dict[str, float] | None:
    if text in (None, "balanced"):
        return text
    try:
        pairs = (
            item.replace(":", "=", "=" not in item).rsplit("=", 1) for item in str(text).split(",")
        )
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise InputError(f"--class-weight takes balanced or A=2,B=1, not {text!r}.") from None
