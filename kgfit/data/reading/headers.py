"""The words by which a header names the head, the relation and the tail."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

ROLES = ("head", "relation", "tail")

IsHeader = Callable[[list[str]], bool]

# Header families in order of priority. Names are compared by `simplified`.
_FAMILY_NAMES = """
    startid/type/endid  _start/_type/_end  subject/predicate/object  node1/label/node2
    xindex/relation/yindex  head/relation/tail  source/metaedge/target  subj/pred/obj  sub/pred/obj
    src/rel/dst  entity1/relation/entity2  e1/rel/e2  lhs/rel/rhs
    sourcenode/edgetype/targetnode  headentity/relation/tailentity  source/edge/destination
    origin/relation/destination  s/p/o  h/r/t
    subjekt/prädikat/objekt  quelle/beziehung/ziel  sujet/prédicat/objet  source/relation/cible
    sujeto/predicado/objeto  origen/relación/destino  sujeito/predicado/objeto
    origem/relação/destino  soggetto/predicato/oggetto  субъект/предикат/объект
    实体1/关系/实体2  头实体/关系/尾实体  主语/谓语/宾语  主体/关系/客体  實體1/關係/實體2
    主語/述語/目的語  주어/술어/목적어
"""
_FAMILIES = [family.split("/") for family in _FAMILY_NAMES.split()]
# These words also name the dates of a fact, so they yield to the others under any ending.
_LAST_FAMILIES = [["from", "relation", "to"], ["start", "type", "end"], ["von", "relation", "nach"]]
# The words that name a relation column, beside any family's head and tail.
SURE_RELATIONS = """
    predicate relation relationship relationtype relationshiptype reltype edgetype edgelabel
    metaedge beziehung relación relação relazione relatie отношение 关系 關係 関係 관계
""".split()  # noqa: SIM905
_RELATIONS = [*SURE_RELATIONS, "rel", "pred", "property", "edge", "interaction", "type", "label"]
_RELATIONS.append("labele")  # TinkerPop's GraphML
_ENDINGS = ("", "id", "index", "label", "name", "s")
_ORDER = [
    *itertools.product(_ENDINGS, _FAMILIES),
    *((ending, family) for family in _LAST_FAMILIES for ending in _ENDINGS),
]
ROLE_WORDS = {word + end for end, family in _ORDER for word in (*family, *_RELATIONS)}

_NEO4J_FIELD = re.compile(
    r"(?:^:(?=[a-zA-Z])|:(?=[A-Z]))(?i:(START_ID|END_ID|TYPE|ID|LABEL))(\(.*\))?$"
)
# Neo4j and RecBole write a column's data type after its name.
_DATA_TYPE = re.compile(r"(?i)(?<=.):(string|int|long|float|double|boolean|token)(\[]|_seq)?$")
_RESULTS = {"score", "rank", "probability", "known", "problem"}


def simplified(name: Any) -> str:
    """A header without case, punctuation or data type: `:START_ID(Person)` is `startid`."""
    name = unicodedata.normalize("NFKC", str(name)[:200])
    name = neo4j_field(name) or _DATA_TYPE.sub("", name)
    return re.sub(r"\(.*\)$|[\W_]", "", name.lower())


def neo4j_field(name: str) -> str | None:
    """Such as "TYPE" for `:TYPE` and for `predicate:TYPE`."""
    return field[1].upper() if (field := _NEO4J_FIELD.search(name[:200])) else None


def has_neo4j_ends(header: Sequence[str]) -> bool:
    return any(neo4j_field(name) in ("START_ID", "END_ID") for name in header)


def is_reserved(name: str) -> bool:
    """Whether Neo4j named the column, which then wins over a property such as `type`."""
    return name in ("_start", "_type", "_end") or neo4j_field(name) is not None


def is_kgfit_header(header: Sequence[str]) -> bool:
    """Whether these are the columns of a table of kgfit's own answers."""
    return bool(_RESULTS.intersection(header) and {"head", "tail", "entity"}.intersection(header))


def is_surely_kgfit_header(header: Sequence[str]) -> bool:
    """The same for formats that show nothing else of their writer. Many graphs have a `score`."""
    return is_kgfit_header([name for name in header if name != "score"])


def known_roles(header: Sequence[str]) -> list[int | None]:
    """The positions of head, relation and tail, as far as the header names them."""
    positions = {simplified(name): at for at, name in reversed(list(enumerate(header)))}
    best: list[int | None] = [None] * 3
    if ROLE_WORDS.isdisjoint(positions):
        return best
    positions |= {simplified(name): at for at, name in enumerate(header) if neo4j_field(name)}
    positions |= {name.lower(): at for at, name in enumerate(header) if name.startswith("_")}
    for ending, (head, relation, tail) in _ORDER:
        if ending and len(head) == 1:
            continue
        words = [relation] if len(head) == 1 else [relation, *_RELATIONS]
        names = [word + end for end in (ending, *_ENDINGS) for word in words]
        middle = next((positions[name] for name in names if name in positions), None)
        found = [positions.get(head + ending), middle, positions.get(tail + ending)]
        if found.count(None) < best.count(None):
            best = found
        if None not in best:
            return best
    return best


def is_header(cells: list[str]) -> bool:
    """Whether a line names columns of facts. It must not mistake a fact for one."""
    named = [cell for cell in cells if cell]
    if len(named) > 1 and all(re.fullmatch(r"\?\w+", cell) for cell in named):
        return True
    if has_neo4j_ends(named):
        return True
    roles = known_roles(cells)
    missing = roles.count(None)
    words = min(map(len, named)) > 1 and (len(named) != 3 or roles[1] is None)
    # As in `drug, relation, disease`. At either end of a fact the word may be an entity.
    sure = any(simplified(cell) in SURE_RELATIONS for cell in named[1:-1])
    return missing == 0 or (missing == 1 and words) or sure
