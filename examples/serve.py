"""A saved model behind a web endpoint.

    python examples/serve.py model.keras
    curl 'http://127.0.0.1:8000/tails?head=Portugal&relation=borders&k=3'

`application(path)` is a WSGI application, so a server such as Gunicorn can run it too.
"""

import json
import sys
from urllib.parse import parse_qsl
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import kgfit

MOST_ANSWERS = 1000
# Labels and errors hold users' text, which a browser must not take for a page.
HEADERS = [("Content-Type", "application/json"), ("X-Content-Type-Options", "nosniff")]


def tails(predictor: kgfit.Predictor, query: dict[str, str]) -> dict:
    k = query.get("k", "10")
    if not ({"head", "relation"} <= {*query} and k.isdecimal() and int(k) <= MOST_ANSWERS):
        raise ValueError(f"Give head and relation, and a k of at most {MOST_ANSWERS}.")
    answers = predictor.predict_tails(query["head"], query["relation"], int(k))
    return {"tails": answers.labels, "scores": answers.scores, "known": answers.known}


def application(path: str) -> WSGIApplication:
    predictor = kgfit.load_predictor(path)

    def respond(request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        status, body = "404 Not Found", {"error": "Ask /tails?head=...&relation=..."}
        if request["PATH_INFO"] == "/tails":
            try:
                status, body = "200 OK", tails(predictor, dict(parse_qsl(request["QUERY_STRING"])))
            except ValueError as error:
                status, body = "400 Bad Request", {"error": str(error)}
        start(status, list(HEADERS))
        return [json.dumps(body).encode()]

    return respond


if __name__ == "__main__":
    make_server("127.0.0.1", 8000, application(sys.argv[1])).serve_forever()
