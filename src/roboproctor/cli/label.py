"""`roboproctor label`: have a model name the control methods of a run's attempts."""

from typing import Annotated

import typer

from roboproctor.cli import options, output


def label(
    run: options.Run,
    model: Annotated[
        str, typer.Option("-m", "--model", metavar="MODEL", help="The model to ask, as PROVIDER:NAME.")
    ],
    base_url: options.BaseUrl = None,
    price: Annotated[
        str | None,
        typer.Option(metavar="IN,OUT[,CACHED]", help="Dollars per million tokens. [default: listed]"),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that the run's labels may cost.")
    ] = None,
    jobs: Annotated[int, typer.Option("-j", "--jobs", metavar="N", help="The most calls at once.")] = 8,
    json: options.Json = False,
) -> None:
    """Have a model name the control methods that call logs cannot tell."""
    from roboproctor.bridge.labelling import label_methods
    from roboproctor.critic.critic import Critic

    found = label_methods(Critic(model, base_url=base_url, price=price, budget=budget, jobs=jobs), run)
    if json:
        output.print_json(found)
    else:
        print(
            f"{found['labelled']} of {found['unknown']} unknown methods are model-labelled, in "
            f"{found['calls']} calls that cost {output.dollars(found['cost_usd'])}."
        )
        for agent in found["shares_maker"]:
            print(output.printable(f"Warning: {model} shares its maker with {agent}, so it may be partial."))
        for lost in found["no_verdict"][:5]:
            print(output.printable(f"No verdict on {lost['attempt']}: {lost['reason']}"))
    raise typer.Exit(1 if found["no_verdict"] else 0)
