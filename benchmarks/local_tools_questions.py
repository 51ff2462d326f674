"""The questions of local_tools.py, and their tools. The data is made up, so no model knows it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import pandas as pd

Call = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Question:
    text: str
    tools: list[Callable[..., Any]]
    #: Exactly these calls, in any order.
    calls: list[Call]
    #: A pattern that the final answer must hold, ignoring case and thousands separators.
    answer: str


def call(name: str, /, **arguments: Any) -> Call:
    return name, arguments


def ask(tools: list[Callable[..., Any]], text: str, answer: str, *calls: Call) -> Question:
    return Question(text, tools, list(calls), answer)


def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


def weather(city: str) -> dict[str, Any]:
    """Get the current weather in a city."""
    celsius, sky = {"oslo": (-7, "snow"), "cairo": (31, "clear"), "lima": (19, "fog")}[city.lower()]
    return {"celsius": celsius, "sky": sky}


def local_time(city: str) -> str:
    """Get the current time in a city."""
    return {"tokyo": "21:47", "oslo": "13:47"}[city.lower()]


def convert_currency(
    amount: float, source: Literal["USD", "EUR", "GBP"], target: Literal["USD", "EUR", "GBP"]
) -> float:
    """Convert an amount of money from one currency to another."""
    in_dollars = {"USD": 1, "EUR": 1.25, "GBP": 1.6}
    return round(amount * in_dollars[source] / in_dollars[target], 2)


def stock_level(product: str) -> int:
    """Get how many units of a product are in stock."""
    return {"keyboard": 143, "monitor": 27, "lamp": 58}[product.lower().removesuffix("s")]


def price(product: str) -> float:
    """Get the price of a product in dollars."""
    return {"keyboard": 49.5, "monitor": 219.0, "lamp": 34.75}[product.lower().removesuffix("s")]


def order_status(order_id: int) -> str:
    """Look up the status of an order."""
    return {5521: "held at customs", 8830: "delivered"}[order_id]


def list_warehouses() -> list[str]:
    """List all warehouses."""
    return ["Leeds", "Ghent", "Tartu"]


def manager_of(employee: str) -> str:
    """Find who manages an employee."""
    return {"e12": "E57", "e31": "E86"}[employee.lower()]


def phone_extension(employee: str) -> int:
    """Get an employee's phone extension."""
    return {"e12": 4410, "e57": 7302, "e31": 2958, "e86": 6671}[employee.lower()]


def book_room(room: str, hour: int) -> str:
    """Book a meeting room at an hour of the day."""
    return f"Booked {room} at {hour}:00, confirmation code K72"


SUMS = [multiply, add, days_between]
TRAVEL = [weather, local_time, convert_currency]
SHOP = [stock_level, price, order_status, list_warehouses]
OFFICE = [manager_of, phone_extension, book_room]

#: The prompts were developed against these.
DEVELOPMENT = [
    ask(SUMS, "What is 1234 times 5678?", "7006652", call("multiply", a=1234, b=5678)),
    ask(SUMS[:2], "Sum 90817 and 45362 for me.", "136179", call("add", a=90817, b=45362)),
    ask(
        SUMS,
        "How many days are there from 2024-03-09 to 2025-01-17?",
        "314",
        call("days_between", start="2024-03-09", end="2025-01-17"),
    ),
    ask(TRAVEL, "How cold is it in Oslo right now?", "-7", call("weather", city="Oslo")),
    ask(TRAVEL, "what time is it in tokyo", "21:47|9:47", call("local_time", city="Tokyo")),
    ask(
        TRAVEL,
        "I have 250 euros. How much is that in US dollars?",
        r"312\.5",
        call("convert_currency", amount=250, source="EUR", target="USD"),
    ),
    ask(
        SHOP, "How many keyboards do we have left?", "143", call("stock_level", product="keyboard")
    ),
    ask(SHOP, "What does a lamp cost?", r"34\.75", call("price", product="lamp")),
    ask(SHOP, "Where is my order 5521?", "customs", call("order_status", order_id=5521)),
    ask(
        SHOP,
        "Which warehouses do we have?",
        "(?=.*Leeds)(?=.*Ghent).*Tartu",
        call("list_warehouses"),
    ),
    ask(OFFICE, "Who is E31's boss?", "E86", call("manager_of", employee="E31")),
    ask(
        OFFICE,
        "Reserve the room Orion at 14:00 and give me the code.",
        "K72",
        call("book_room", room="Orion", hour=14),
    ),
    ask(SUMS, "What is the capital of France?", "Paris"),
    ask(SHOP, "Hello! How are you?", "hello|hi|help|assist|well|good|fine|great"),
    ask(TRAVEL, "Who wrote Romeo and Juliet?", "Shakespeare"),
    ask(OFFICE, "Explain in one sentence what a noun is.", "person|thing"),
    ask(
        TRAVEL,
        "What is the temperature in Cairo and in Lima?",
        "31.*19",
        call("weather", city="Cairo"),
        call("weather", city="Lima"),
    ),
    ask(
        SHOP,
        "What is the price of a monitor, and how many are in stock?",
        "219.*27|27.*219",
        call("price", product="monitor"),
        call("stock_level", product="monitor"),
    ),
    ask(
        OFFICE,
        "What is the phone extension of E12's manager?",
        "7302",
        call("manager_of", employee="E12"),
        call("phone_extension", employee="E57"),
    ),
    ask(
        SUMS[:2],
        "Multiply 37 by 91, then add 555 to the result.",
        "3922",
        call("multiply", a=37, b=91),
        call("add", a=3367, b=555),
    ),
]

CITIES = pd.DataFrame(
    {
        "city": ["Lisbon", "Porto", "Braga", "Madrid", "Seville"],
        "country": ["Portugal", "Portugal", "Portugal", "Spain", "Spain"],
        "population": [548_703, 237_591, 193_324, 3_305_408, 684_234],
    }
)
SALES = pd.DataFrame({"units": [12, 30, 7, 19], "revenue": [410.0, 980.5, 215.0, 644.5]})


def population(city: str) -> int:
    """The number of people who live in a city."""
    return int(CITIES.set_index("city").population[city.title()])


def largest_city(country: str) -> str:
    """The city with the most people in a country."""
    return str(CITIES[CITIES.country == country.title()].nlargest(1, "population").city.item())


def column_mean(column: Literal["units", "revenue"]) -> float:
    """The mean of a column of the sales table."""
    return float(SALES[column].mean())


def count_rows() -> int:
    """The number of rows in the sales table."""
    return len(SALES)


def find_book(title: str) -> dict[str, Any]:
    """Find a book in the library's catalogue."""
    return {"dune": {"shelf": "F12", "copies": 3}}[title.lower()]


def due_date(loan_id: str) -> str:
    """When a loan must be returned."""
    return {"L-204": "19 March"}[loan_id]


def fine(days_late: int) -> str:
    """The fine for returning a book late."""
    return f"{days_late * 0.35:.2f} euros"


PLACES = [population, largest_city]
TABLE = [column_mean, count_rows]
LIBRARY = [find_book, due_date, fine]

#: Written with the others, and first run once the prompts were settled.
HELD_OUT = [
    ask(PLACES, "How many people live in Porto?", "237591", call("population", city="Porto")),
    ask(PLACES, "Population of Seville, please.", "684234", call("population", city="Seville")),
    ask(PLACES, "Which is Spain's biggest city?", "Madrid", call("largest_city", country="Spain")),
    ask(TABLE, "What is the average revenue?", r"562\.5", call("column_mean", column="revenue")),
    ask(TABLE, "How many rows does the table have?", r"\b(4|four)\b", call("count_rows")),
    ask(LIBRARY, "On which shelf can I find Dune?", "F12", call("find_book", title="Dune")),
    ask(LIBRARY, "When is loan L-204 due?", "19 March|March 19", call("due_date", loan_id="L-204")),
    ask(LIBRARY, "I am 9 days late. What do I owe?", r"3\.15", call("fine", days_late=9)),
    ask(PLACES, "What is the opposite of hot?", "cold"),
    ask(TABLE, "Thanks, that is all for today.", "welcome|glad|day|bye|help"),
    ask(
        PLACES,
        "How many people live in Lisbon, and how many in Braga?",
        "548703.*193324",
        call("population", city="Lisbon"),
        call("population", city="Braga"),
    ),
    ask(
        PLACES,
        "How many people live in the largest city of Portugal?",
        "548703",
        call("largest_city", country="Portugal"),
        call("population", city="Lisbon"),
    ),
]
