"""A scripted judge model, for the mock endpoint."""

import json
import random

from mock_endpoint import prompt_of

from graftlab.annotation.judging.judge import Judge, judge_study
from graftlab.engine.remote.endpoint import Endpoint


def fields_of(body):
    return body["response_format"]["json_schema"]["schema"]["properties"]


def output_of(body):
    """None where the ConflictScore is asked for."""
    return json.loads(prompt_of(body)).get("output")


def scoring(body, share=None, **changes):
    """A valid reply: at random or, given `share`, that share of every criterion's points."""
    chance = random.Random(f"{body['model']} {body['seed']}")
    scores = {
        key: chance.randint(1, most) if share is None else round(share * most)
        for key, field in fields_of(body).items()
        if (most := field.get("maximum"))
    }
    meta = {"meta_commentary": 0} if "meta_commentary" in scores else {}
    return json.dumps({"comment": "=Fine.", **scores, **meta, **changes})


def judge(store, server, model="mock", name=None, budget=None, **options):
    return judge_study(store, name, Judge(Endpoint(model, server.url), **options), budget)
