import re

import pytest
import requests
import schemathesis
from jsonschema_rs import Draft202012Validator
from schemathesis.engine import events, from_schema
from schemathesis.openapi.checks import RejectedPositiveData, UnsupportedMethodResponse

from tests.serving.protocols.odd_store import COLUMN, odd_store
from tests.support import servers

KEY = "a-key-for-the-openapi-tests"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
OVERFLOW_OR_INEXACT = re.compile(
    r"is not finite for this row|expected a whole number, got -?(\d{16}\.0$|\d(\.\d+)?e\+)"
)


@pytest.fixture(scope="module")
def site(models):
    with servers.stack("embedded", odd_store(models), env={"FITSERVE_API_KEY": KEY}) as stack:
        yield stack.gateway


@pytest.fixture(scope="module")
def document(site):
    return site.get("/openapi.json", headers=AUTHORIZED).json()


def test_the_document_is_valid_openapi_3_1(document):
    assert document["openapi"].startswith("3.1.")
    schemathesis.openapi.from_dict(document).validate()


def test_each_released_model_has_a_path_whose_examples_work(site, document):
    names = [model["name"] for model in site.get("/models", headers=AUTHORIZED).json()["models"]]
    assert [path for path in document["paths"] if path.startswith("/predict/")] == [
        f"/predict/{name}" for name in names
    ]
    for name in names:
        bodies = document["paths"][f"/predict/{name}"]["post"]["requestBody"]["content"]
        answers = []
        for media_type, body in bodies.items():
            sent = {"data": body["example"].encode()} if media_type == "text/csv" else {"json": body["example"]}
            headers = AUTHORIZED | {"Content-Type": media_type}
            answer = requests.post(f"{site.url}/predict/{name}", headers=headers, timeout=60, **sent)
            assert answer.status_code == 200, (name, answer.text)
            answers.append(answer.json()["predictions"])
        assert answers == [answers[0]] * len(bodies), name


def test_the_other_protocols_have_paths_whose_examples_give_the_same_answer(site, document):
    def answer(path):
        example = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
        return site.post(path.format(name="bp", version=1), example, headers=AUTHORIZED).json()

    [wanted] = answer("/predict/bp")["predictions"]
    for model in ("models/{name}", "models/{name}/versions/{version}"):
        assert answer(f"/v1/{model}:predict")["outputs"] == [wanted]
        assert answer(f"/v2/{model}/infer")["outputs"][0]["data"] == wanted


def test_a_users_names_are_in_no_description(document):
    """Swagger UI would read them as Markdown."""

    def descriptions(node):
        if isinstance(node, dict):
            yield str(node.get("description", ""))
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from descriptions(child)

    assert COLUMN in document["components"]["schemas"]["odd.Record"]["properties"]
    assert not [text for text in descriptions(document) if "<" in text]


@pytest.mark.parametrize(
    ("model", "column", "accepted", "refused"),
    [
        (
            "houses",
            "sold",
            ["2024-02-29", "2000-02-29", "2023-05-17 08:30", "2023-05-17T08:30:00.5+02:00", "20230517", "", None],
            ["2023-02-29", "1900-02-29", "2023-04-31", "0000-01-01", "2023-05-17T25:00", "17.05.2023", 20230517],
        ),
        ("odd", "member", [True, 0, " Yes ", "nein", "", None], [2, "maybe", []]),
    ],
)
def test_the_patterns_agree_with_the_gateway(site, document, model, column, accepted, refused):
    schema = {"$ref": f"#/components/schemas/{model}.Record", "components": document["components"]}
    example = site.get(f"/models/{model}", headers=AUTHORIZED).json()["example"]
    for is_right, values in ((True, accepted), (False, refused)):
        for value in values:
            record = example | {column: value}
            assert Draft202012Validator(schema).is_valid(record) == is_right, value
            assert site.post(f"/predict/{model}", record, headers=AUTHORIZED).ok == is_right, value


def is_by_column(case, document):
    """No schema can say that columns have one length, or that a frame's names are the model's."""
    *by_row, _, _ = case.operation.definition.raw["requestBody"]["content"]["application/json"]["schema"]["anyOf"]
    return not Draft202012Validator({"anyOf": by_row, "components": document["components"]}).is_valid(case.body)


def is_beyond_json_schema(failure, case, response, document):
    """Whether a body that fits its schema was refused for a reason that the document can give only in words."""
    if isinstance(failure, UnsupportedMethodResponse):  # TF Serving answers a wrong method with 400
        return case.path.startswith("/v1/") and response.status_code == 400
    if not isinstance(failure, RejectedPositiveData) or response.status_code != 400:
        return False
    if case.path.startswith(("/predict/", "/explain/")) and case.media_type != "text/csv":
        return OVERFLOW_OR_INEXACT.search(response.json()["error"]) or is_by_column(case, document)
    # No schema says which columns a CSV file needs, or which tensors a model takes. The example shows it.
    content = case.operation.definition.raw.get("requestBody", {}).get("content", {})
    return case.media_type in content and case.body != content[case.media_type]["example"]


def test_schemathesis_finds_no_disagreement(site, document):
    """Every check, on the examples, the boundary cases and a few random ones."""
    config = schemathesis.Config.from_dict(
        {
            "seed": 1,
            "base-url": site.url,
            "headers": AUTHORIZED,
            "continue-on-failure": True,
            "generation": {"max-examples": 10, "database": "none", "no-shrink": True},
            "phases": {"stateful": {"enabled": False}},
        }
    )
    faults, answered = [], set()
    for event in from_schema(schemathesis.openapi.from_dict(document, config=config)).execute():
        if isinstance(event, events.NonFatalError | events.FatalError):
            faults.append(repr(event))
        elif isinstance(event, events.ScenarioFinished):
            for number, checks in event.recorder.checks.items():
                case, response = event.recorder.cases[number].value, event.recorder.interactions[number].response
                if response.status_code == 200:
                    answered.add(case.path)
                faults += [
                    f"{check.name}: {case.as_curl_command()[:500]} gave {response.status_code} {response.text[:200]}"
                    for check in checks
                    if check.failure_info
                    and not is_beyond_json_schema(check.failure_info.failure, case, response, document)
                ]
    assert not faults, "\n".join(faults)
    assert answered == document["paths"].keys()
