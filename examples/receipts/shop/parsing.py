import json
from decimal import Decimal, InvalidOperation


def parse(reply):
    answer = json.loads(reply["choices"][0]["message"]["content"])
    return {"merchant": answer["merchant"], "total": amount(answer["total"])}


def amount(text):
    try:
        return Decimal(text)  # the bug: "1,250.00" is not a Decimal
    except InvalidOperation:
        return None
