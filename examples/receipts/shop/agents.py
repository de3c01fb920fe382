import json
import urllib.request

from django.conf import settings
from django.db import close_old_connections

import papayya
from shop.models import Receipt
from shop.parsing import parse

PROMPT = "Give the merchant and the total of this receipt, as JSON."


@papayya.llm
def ask(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    with urllib.request.urlopen(f"{settings.PROVIDER_URL}/v1/chat/completions", body, timeout=60) as response:
        return json.load(response)


@papayya.step(effect=True)
def save(receipt, fields):
    receipt.store(fields)


def load_receipt(pk):
    close_old_connections()  # a worker's threads are long-lived, and no request ends to do this for them
    return Receipt.objects.get(pk=pk)


@papayya.agent(name="receipts", concurrency=4, input_ref=lambda receipt: receipt.pk, load_input=load_receipt)
def extract(run, receipt):
    fields = run.step("parse", parse)(ask(receipt.text))
    save(receipt, fields)
    return fields
