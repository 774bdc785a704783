"""The conditional search space: from a user's narrowing to hyperparameters, and back."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras_tuner

from kgfit import checks
from kgfit.backend.state import ModelState
from kgfit.data.graph import KnowledgeGraph
from kgfit.models import MODELS
from kgfit.training import losses
from kgfit.training.recipe import Recipe
from kgfit.tuning import defaults
from kgfit.tuning.domains import Domain, domain_of

SETTINGS = ("model", "hidden_channels", *(field.name for field in dataclasses.fields(Recipe)))
#: The settings on which the defaults of the others depend.
PARENTS = ("model", "loss", "optimizer")

#: For each of `PARENTS`, the values under which a hyperparameter is active.
Conditions = dict[str, list]


class Space:
    """The settings of a search on `graph`. The arguments are `KGEHyperModel`'s.

    A setting is one hyperparameter for all the models and losses that share its domain. Where
    they differ, the name says whose it is, as in `rotate,transe/softmax/learning_rate`, since
    KerasTuner's oracles confuse hyperparameters of one name.
    """

    def __init__(
        self, graph: KnowledgeGraph, options: Mapping[str, Any], given: Mapping[str, Any]
    ) -> None:
        for name in given:
            if name not in SETTINGS:
                raise ValueError(
                    f"Unknown setting `{name}`. A search has {', '.join(SETTINGS)}. "
                    "Give a model's other arguments as `options`."
                )
        for name in {"hidden_channels", "margin", "seed"} & options.keys():
            raise ValueError(f"Give `{name}` as an argument of its own, not among the `options`.")
        self.graph, self.options, self.given = graph, dict(options), dict(given)
        branches = defaults.BRANCHES | {n: given[n] for n in PARENTS if n in given}
        if branches["model"] in ("all", ["all"]):
            branches["model"] = list(MODELS)
        usual = {"model": "complex", "loss": "softmax", "optimizer": Recipe.optimizer}
        self.parents = {n: domain_of(n, values, usual[n]) for n, values in branches.items()}
        self._domains: dict[tuple, dict[str, Domain]] = {}
        self._models: dict[str, defaults.Traits] = {}
        for branch in itertools.product(*(domain.values for domain in self.parents.values())):
            self.domains(branch)

    def __repr__(self) -> str:
        return f"Space({sorted(self.options.items())}, {self._domains})"

    def read(self, hp: keras_tuner.HyperParameters) -> dict[str, Any]:
        """The settings that `hp` stands for. Those that it lacks are added, at their defaults."""
        for name, domain in self.parents.items():
            _declare(hp, name, domain, {})
        # A plain name may be the user's own, passed to the tuner as `hyperparameters`.
        plain = {p.name: p for p in hp.space if p.name in SETTINGS and not p.conditions}
        held = {name: list(plain[name].values) for name in self.parents}
        table = {branch: self._held_domains(branch) for branch in itertools.product(*held.values())}
        active = table[tuple(hp[name] for name in held)]

        values = {name: hp[name] for name in plain}
        for name in dict.fromkeys(itertools.chain(*table.values())):
            if name in plain:
                continue
            groups = list(_groups({b: domains.get(name) for b, domains in table.items()}, held))
            for conditions, domain in groups:
                owners = [",".join(among) for among in conditions.values() if len(groups) > 1]
                value = _declare(hp, "/".join([*owners, name]), domain, conditions)
                if value is not None:
                    values[name] = value
        known = self.parents | active
        return {n: known[n].meaning(value) if n in known else value for n, value in values.items()}

    def domains(self, branch: tuple) -> dict[str, Domain]:
        """The domains of the other settings, under these values of the parents."""
        if branch not in self._domains:
            chosen = dict(zip(self.parents, branch, strict=True))
            model = self._model(chosen.pop("model"))
            recipe = model.recipes.get(chosen["loss"], model.recipes["softmax"]).replace(**chosen)
            recipe = recipe.replace(epochs=recipe.epochs_for(len(self.graph.train)))
            given = defaults.around(recipe, model, self.graph.num_nodes)
            given |= {name: values for name, values in self.given.items() if name not in PARENTS}
            self._domains[branch] = {
                name: _checked(name, values, recipe, model.channels)
                for name, values in given.items()
            }
        return self._domains[branch]

    def _held_domains(self, branch: tuple) -> dict[str, Domain]:
        pairs = zip(self.parents.values(), branch, strict=True)
        return self.domains(tuple(domain.meaning(held) for domain, held in pairs))

    def _model(self, name: str) -> defaults.Traits:
        if name not in self._models:
            kind = MODELS[checks.one_of("model", name, MODELS)]
            try:
                model = kind.from_graph(self.graph, seed=0, **self.options)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Cannot search {name} with these options: {error}") from error
            own = [loss for loss in self.parents["loss"].values if not isinstance(loss, str)]
            recipes = {loss: model.default_recipe(loss) for loss in [*losses.NAMED, *own]}
            embedding = ModelState.of(model).embedding
            self._models[name] = defaults.Traits(
                model.hidden_channels,
                embedding.interaction.similarity.is_distance,
                embedding.interaction.link is not None or not embedding.shared_weights,
                recipes,
            )
        return self._models[name]


def _checked(name: str, given: Any, recipe: Recipe, channels: int) -> Domain:
    """A setting's domain. A bad value is refused now, and not in the trial that draws it."""
    is_width = name == "hidden_channels"
    domain = domain_of(name, given, channels if is_width else defaults.plain(recipe, name))
    for value in domain.values:
        if is_width:
            checks.whole(name, value)
        else:
            recipe.replace(**{name: value})
    return domain


def _declare(
    hp: keras_tuner.HyperParameters, name: str, domain: Domain, conditions: Conditions
) -> Any:
    """Adds a hyperparameter, unless it is there, and returns its value if it is active."""
    # `conditional_scope` nests only under parents that are themselves nested.
    met, scratch = [], keras_tuner.HyperParameters()
    for parent, among in conditions.items():
        scratch.Fixed(parent, among[0])
        scratch.Fixed(name, 0, parent_name=parent, parent_values=among)
        met += scratch.space[-1].conditions
    declared = domain.hyperparameter(name, met)
    hp.merge([declared], overwrite=False)
    return hp.values.setdefault(name, declared.default) if hp.is_active(declared) else None


def _groups(
    table: Mapping[tuple, Domain | None], parents: Mapping[str, Sequence]
) -> Iterator[tuple[Conditions, Domain]]:
    """The domains in `table`, each with the values of the parents that share it."""
    if not parents:
        if domain := table[()]:
            yield {}, domain
        return
    (parent, values), *others = parents.items()
    alike: dict[tuple, list] = {}
    for value in values:
        rest = tuple((branch[1:], domain) for branch, domain in table.items() if branch[0] == value)
        alike.setdefault(rest, []).append(value)
    for rest, among in alike.items():
        own = {parent: among} if len(alike) > 1 else {}
        for conditions, domain in _groups(dict(rest), dict(others)):
            yield own | conditions, domain
