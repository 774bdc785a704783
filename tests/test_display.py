"""What notebooks show, read back by an HTML parser."""

from html.parser import HTMLParser

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import kgfit
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.explanations import Explanation, Reason

OWN_TAGS = {"div", "strong", "table", "thead", "tbody", "tr", "th", "td"}
MARKUP = st.sampled_from(["<script>", "</td>", "&amp;", '"', "<!--", "$x$", "<img src=x>", "a"])
LABELS = st.lists(MARKUP, min_size=1, max_size=4).map("".join)


class Shown(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.texts = []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        assert tag in OWN_TAGS

    def handle_data(self, text):
        self.texts.append(text)


@given(LABELS)
def test_a_label_stays_text_in_a_graph_and_an_explanation(label):
    entities, relations = Vocabulary([label, "b"]), Vocabulary([label], kind="relation")
    graph = kgfit.KnowledgeGraph(entities, relations, {"train": (np.array([[0, 0, 1]]), None)})
    assert Shown(graph).texts[-6:] == ["head", "relation", "tail", label, label, "b"]
    fact = label, label, "b"
    why = Explanation(fact, fact, [Reason([fact], [fact], label, 0.5, 1, 2)], False, "")
    arrow, rule = f"{label} —{label}→ b", f"{label} (held in 1 of 2 cases, 50%)"
    assert Shown(why).texts == [arrow, "because", "rule", arrow, rule]


def test_long_tables_are_cut_and_say_so(tiny):
    texts = Shown(tiny.train).texts
    assert texts[3:-1] == [label for fact in tiny.train.labels()[:10] for label in fact]
    assert texts[-1] == "... and 78 more."


def test_answers_show_their_ranks_labels_and_notes(trained):
    model = trained("distmult")
    answers = model.predict_tails("p0", "with", k=2, plausible=False)
    texts, best = Shown(answers).texts, answers.labels[0]
    assert texts[texts.index("1") :][:5] == ["1", "p0", "with", best, f"{answers.scores[0]:.3f}"]
    assert answers.notes and texts[-len(answers.notes) :] == answers.notes
    found = model.discover(k=2)
    assert {*found.labels[0], *found.notes} <= set(Shown(found).texts)
