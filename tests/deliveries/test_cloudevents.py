import json
from secrets import token_hex

import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from tests.http.helpers import logged, new_token
from tests.http.served import served

PATH = "/v1/cloudevents"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served")) as started:
        yield started


@pytest.fixture
def http(server):
    with server.http(new_token(server, "operator")) as client:
        yield client


def event(**fields):
    return {"specversion": "1.0", "id": token_hex(8), "source": "/shop", "type": "Pay.In", **fields}


def binary(http, body, media=None, **fields):
    headers = {f"ce-{name}": value for name, value in event(**fields).items()}
    return http.post(PATH, content=body, headers=headers | ({"content-type": media} if media else {}))


def entry(http, response):
    return logged(http, after=response.raise_for_status().json()["position"] - 1, limit=1)[0]


def test_the_sdk_raises_in_either_mode_and_a_repeat_counts_once(http):
    attributes = event(type="Keyed", subject='é "1" 100%', comment="a b", datacontenttype="application/json")
    made = CloudEvent(dict(attributes), {"total": 3})
    messages = [to_binary_event(made), to_structured_event(made)]
    first, second = (http.post(PATH, headers=each.headers, content=each.body) for each in messages)
    assert first.json() == second.json()
    raised = entry(http, first)
    assert [raised[name] for name in ("event", "key", "comment", "data")] == [
        "Keyed",
        'é "1" 100%',
        "a b",
        {"total": 3},
    ]
    assert http.post(PATH, json=attributes | {"data": 4}).status_code == 409
    assert http.post(PATH, json=attributes | {"source": "/other"}).json() != first.json()


def test_a_batch_gets_an_answer_for_each(http):
    good = event(subject="not a key")
    batch = [good, event(type="Pay.Im"), {"id": "1"}, good, event(type="Keyed"), event(data="x" * 70_000), event()]
    media = {"content-type": "Application/CloudEvents-Batch+JSON; charset=utf-8"}
    answers = http.post(PATH, content=b"\xef\xbb\xbf" + json.dumps(batch).encode(), headers=media).json()
    assert [each.get("status") for each in answers] == [None, 404, 400, None, 400, 413, None]
    assert answers[0] == answers[3]
    assert http.post(PATH, json=[]).json() == []
    assert http.post(PATH, json=[{}] * 10_001).status_code == 413


@pytest.mark.parametrize(
    ("body", "media", "data"),
    [
        (b"", None, None),
        (b'{"a": 1}', None, {"a": 1}),
        (b"plain", "application/x-www-form-urlencoded", "plain"),
        (b"[1]", "application/vnd.shop+json", [1]),
        (b"\xef\xbb\xbf[2]", "application/json", [2]),
        (b"\xef\xbb\xbf", "application/zip", {"content_type": "application/zip", "base64": "77u/"}),
        (b"12", "text/plain", "12"),
        (b"caf\xe9", "text/csv; charset=ISO-8859-1", "café"),
        (b"\xff\x00", "image/png", {"content_type": "image/png", "base64": "/wA="}),
    ],
)
def test_data_is_read_by_its_type(http, body, media, data):
    assert entry(http, binary(http, body, media)).get("data") == data


def test_ids_that_are_long_or_alike_stay_apart(http):
    pairs = [("a b", "c"), ("a", "b c"), ("s" * 300, "1"), ("s" * 300, "2")]
    answers = http.post(PATH, json=[event(source=source, id=id) for source, id in pairs * 2]).json()
    assert len({each["position"] for each in answers}) == 4


def test_bad_input_is_explained(http):
    deep = json.dumps(event()).encode()[:-1] + b', "data": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    for response, status, words in [
        (http.post(PATH, json=event(specversion="0.3")), 400, "specversion"),
        (http.post(PATH, json=event(id="")), 400, "id"),
        (http.post(PATH, json=event(data=1, data_base64="AA==")), 400, "not both"),
        (http.post(PATH, json=event(comment="x" * 5000)), 413, "comment"),
        (http.post(PATH, json=event(type="Keyed", subject="a,b")), 400, "comma"),
        (http.post(PATH, content=b"\xff"), 400, "cannot be read"),
        (http.post(PATH, content=b"[1"), 400, "cannot be read"),
        (http.post(PATH, content=deep), 400, "cannot be read"),
        (http.post(PATH, headers={"ce-type": "Pay.In"}), 400, "specversion"),
        (binary(http, b"{", "application/json"), 400, "not valid 'application/json'"),
        (binary(http, b'"\xff"', "application/json"), 400, "UTF-8"),
        (binary(http, b"a", "text/plain; charset=none"), 400, "not valid"),
        (binary(http, b"", id="%ff"), 400, "cannot be read"),
        (binary(http, b"x" * 70_000, "text/plain"), 413, "data"),
    ]:
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text


def test_a_scope_holds_in_every_mode(server):
    with server.http(new_token(server, "producer", "Pay.*")) as http:
        assert [binary(http, b"", type=name).status_code for name in ("Pay.In", "Hr.In")] == [200, 403]
        assert http.post(PATH, json=event(type="Hr.In")).status_code == 403
        assert [each.get("status") for each in http.post(PATH, json=[event(type="Hr.In"), event()]).json()] == [
            403,
            None,
        ]
