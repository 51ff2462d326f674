"""Tasks that take two calls, run by an agent to their final answer.

The tasks, their made-up data and their expected answers are model-written and model-labelled.
"""

import re
from argparse import Namespace
from collections.abc import Iterator

from public_sets import sample

from telo_jupyter import Telo, TeloError


def price(product: str) -> str:
    """Get the price of a product."""
    prices = {"kettle": 37, "toaster": 52, "blender": 89}
    return f"{prices[product.lower().removesuffix('s')]} euros"


def stock(product: str) -> int:
    """Count how many of a product are in stock."""
    return {"kettle": 143, "toaster": 68, "blender": 215}[product.lower().removesuffix("s")]


def order_status(order_id: int) -> dict[str, str]:
    """Get an order's product, customer and tracking code."""
    return {
        5012: {"product": "toaster", "customer_id": "C-81", "tracking_code": "TR-904"},
        5013: {"product": "blender", "customer_id": "C-27", "tracking_code": "TR-377"},
    }[order_id]


def track_parcel(tracking_code: str) -> str:
    """Find the city where a parcel is now."""
    return {"TR-904": "Leipzig", "TR-377": "Ghent"}[tracking_code]


def customer_email(customer_id: str) -> str:
    """Get the e-mail address of a customer."""
    return {"C-81": "heron@example.com", "C-27": "otter@example.com"}[customer_id]


def temperature(city: str) -> str:
    """Get the current temperature in a city."""
    degrees = {"oslo": 7, "cairo": 34, "lima": 19, "graz": 12}
    return f"{degrees[city.lower()]} °C"


def local_time(city: str) -> str:
    """Get the current time in a city."""
    return {"oslo": "10:42", "cairo": "11:42", "lima": "04:42", "graz": "10:42"}[city.lower()]


def office_city(team: str) -> str:
    """Find the city where a team has its office."""
    return {"design": "Graz", "sales": "Lima"}[team.lower().removesuffix(" team")]


def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


SHOP = [price, stock, multiply]
ORDERS = [order_status, track_parcel, customer_email]
CITIES = [temperature, local_time, office_city]
SUMS = [add, multiply]
TOOLS = {tool.__name__: tool for tool in SHOP + ORDERS + CITIES + SUMS}

#: The tools, the request, and what the final answer must hold. Each half has six tasks whose
#: calls are independent, and then six whose second call needs the result of the first.
TASKS = [
    (SHOP, "What do a kettle and a toaster cost?", ["37", "52"]),
    (SHOP, "How many blenders and how many kettles do we have?", ["215", "143"]),
    (SHOP, "Give me the price of the blender and its stock.", ["89", "215"]),
    (SHOP, "How much is a toaster, and how many are left?", ["52", "68"]),
    (CITIES, "How warm is it in Oslo and in Cairo?", ["7", "34"]),
    (CITIES, "Compare the temperatures of Lima and Graz.", ["19", "12"]),
    (CITIES, "Tell me the time and the temperature in Lima.", ["4:42", "19"]),
    (CITIES, "What time is it in Cairo, and how hot is it there?", ["11:42", "34"]),
    (ORDERS, "Where are the parcels TR-904 and TR-377?", ["Leipzig", "Ghent"]),
    (ORDERS, "I need the e-mail addresses of customers C-81 and C-27.", ["heron", "otter"]),
    (SUMS, "What is 417 times 23, and what is 5821 plus 977?", ["9591", "6798"]),
    (SUMS, "Work out 3907 + 4468 and 312 * 47.", ["8375", "14664"]),
    (ORDERS, "Look up order 5012, then tell me where its parcel is.", ["Leipzig"]),
    (ORDERS, "Look up order 5013 and then get its customer's e-mail address.", ["otter"]),
    (ORDERS, "What is the e-mail address of the customer of order 5012?", ["heron"]),
    (ORDERS, "In which city is the parcel of order 5013?", ["Ghent"]),
    (CITIES, "Find the design team's city, then get the temperature there.", ["12"]),
    (CITIES, "Find where the sales team's office is, and tell me the time there.", ["4:42"]),
    (CITIES, "How warm is it at the sales team's office?", ["19"]),
    (CITIES, "What time is it for the design team?", ["10:42"]),
    (SUMS, "Add 268 and 519, then multiply the result by 43.", ["33841"]),
    (SUMS, "Multiply 86 by 74, then add 1259 to the result.", ["7623"]),
    (SHOP, "Get the price of a blender and multiply it by 137.", ["12193"]),
    (SHOP, "Check how many toasters are in stock, then multiply that by 219.", ["14892"]),
]
AGENT = """
kind: Ai.Agent
metadata: {name: Agent}
model: !ref Model
toolProviders: [{provider: {kind: Python.Tools, functions: [%s]}}]
"""


def run(telo: Telo, name: str, arguments: Namespace) -> Iterator[tuple[bool, str]]:
    for tools, request, expected in sample(TASKS, arguments):
        telo.declare(AGENT % ", ".join(tool.__name__ for tool in tools))
        try:
            result = telo["Agent"].invoke(prompt=request)
        except TeloError as error:
            yield False, f"{request} {error.code}"
            continue
        steps = [
            [(call.name, call.arguments, call.content) for call in step.calls]
            for step in result.steps
        ]
        text = result.text.replace(",", "")
        has_answer = all(re.search(rf"\b0?{value}\b", text) for value in expected)
        yield has_answer and sum(map(len, steps)) >= 2, f"{request} {steps} {result.text!r}"
