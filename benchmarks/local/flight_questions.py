"""Each question with its answer. The kinds alternate, so that any first part is a fair sample."""

from calendar import month_name

from pandas import DataFrame

Questions = list[tuple[str, str | float]]


def questions(f: DataFrame, airlines: DataFrame) -> Questions:
    """For reporting. Nothing was tuned on these."""
    named = f.merge(airlines, on="carrier")
    jfk, lga, ewr = (f[f.origin == origin] for origin in ("JFK", "LGA", "EWR"))
    by_dest = f.groupby("dest")
    return [
        ("How many flights left from JFK?", len(jfk)),
        ("What was the average arrival delay?", f.arr_delay.mean()),
        ("Which destination had the most flights?", f.dest.value_counts().idxmax()),
        ("How many flights did JetBlue Airways operate?", (named.name == "JetBlue Airways").sum()),
        ("What percentage of flights left from LGA?", 100 * len(lga) / len(f)),
        ("How many flights were there in July?", (f.month == 7).sum()),
        ("What was the longest departure delay?", f.dep_delay.max()),
        (
            "Which carrier code had the highest average departure delay?",
            f.groupby("carrier").dep_delay.mean().idxmax(),
        ),
        ("How many different destinations are there?", f.dest.nunique()),
        ("How many flights have no departure time?", f.dep_time.isna().sum()),
        ("How many flights went from JFK to LAX?", (jfk.dest == "LAX").sum()),
        ("What was the average air time of flights to SFO?", by_dest.air_time.mean()["SFO"]),
        ("Which month had the fewest flights?", month_name[f.month.value_counts().idxmin()]),
        (
            "What is the name of the airline with the most flights?",
            named.name.value_counts().idxmax(),
        ),
        ("How many destinations had more than 10,000 flights?", (by_dest.size() > 10_000).sum()),
        ("How many flights arrived more than 120 minutes late?", (f.arr_delay > 120).sum()),
        ("What total distance did carrier AA fly?", f[f.carrier == "AA"].distance.sum()),
        (
            "Which origin had the lowest average arrival delay?",
            f.groupby("origin").arr_delay.mean().idxmin(),
        ),
        ("What is the median distance of a flight?", f.distance.median()),
        ("How many flights were there on 25 December?", ((f.month == 12) & (f.day == 25)).sum()),
        ("How many flights went to either MIA or FLL?", f.dest.isin(["MIA", "FLL"]).sum()),
        ("What was the shortest air time of a flight from LGA?", lga.air_time.min()),
        ("Which plane, by tail number, made the most flights?", f.tailnum.value_counts().idxmax()),
        (
            "What was the average departure delay of Alaska Airlines?",
            named[named.name == "Alaska Airlines Inc."].dep_delay.mean(),
        ),
        (
            "What percentage of all flights flew more than 2,000 miles?",
            100 * (f.distance > 2000).mean(),
        ),
        ("How many flights left early?", (f.dep_delay < 0).sum()),
        (
            "What was the average departure delay at EWR in June?",
            ewr[ewr.month == 6].dep_delay.mean(),
        ),
        ("Which carrier code flew most often to ATL?", by_dest.get_group("ATL").carrier.mode()[0]),
        ("How many different planes did carrier DL use?", f[f.carrier == "DL"].tailnum.nunique()),
        ("How many more flights left from EWR than from LGA?", len(ewr) - len(lga)),
        (
            "How many flights had a distance between 500 and 1,000 miles?",
            f.distance.between(500, 1000).sum(),
        ),
        ("What was the worst arrival delay in March?", f[f.month == 3].arr_delay.max()),
        (
            "Which destination had the second most flights from LGA?",
            lga.dest.value_counts().index[1],
        ),
        (
            "What is the name of the airline with the longest average distance?",
            named.groupby("name").distance.mean().idxmax(),
        ),
        (
            "What is the largest number of flights on one day of the year?",
            f.groupby(["month", "day"]).size().max(),
        ),
        (
            "How many flights left late but arrived early?",
            ((f.dep_delay > 0) & (f.arr_delay < 0)).sum(),
        ),
        ("What is the average distance of flights from JFK?", jfk.distance.mean()),
        (
            "Which month had the highest average arrival delay?",
            month_name[f.groupby("month").arr_delay.mean().idxmax()],
        ),
        (
            "What was the destination of the flight with the longest air time?",
            f.dest[f.air_time.idxmax()],
        ),
        (
            "How many flights were longer than the average distance?",
            (f.distance > f.distance.mean()).sum(),
        ),
    ]


def tuning_questions(f: DataFrame, airlines: DataFrame) -> Questions:
    """For trying changes to what the model is told."""
    named = f.merge(airlines, on="carrier")
    return [
        ("How many flights went to BOS?", (f.dest == "BOS").sum()),
        ("What was the mean air time?", f.air_time.mean()),
        ("Which origin had the most flights?", f.origin.value_counts().idxmax()),
        ("How many flights did Envoy Air make?", (named.name == "Envoy Air").sum()),
        ("What percentage of flights were by carrier UA?", 100 * (f.carrier == "UA").mean()),
        (
            "How many flights left LGA in October?",
            ((f.origin == "LGA") & (f.month == 10)).sum(),
        ),
        ("What is the longest distance flown?", f.distance.max()),
        (
            "Which destination had the highest average arrival delay?",
            f.groupby("dest").arr_delay.mean().idxmax(),
        ),
        ("How many different tail numbers are there?", f.tailnum.nunique()),
        ("For how many flights is the air time missing?", f.air_time.isna().sum()),
        ("How many flights departed over an hour late?", (f.dep_delay > 60).sum()),
        (
            "What was the average arrival delay of flights to DEN?",
            f[f.dest == "DEN"].arr_delay.mean(),
        ),
        (
            "In which month were there the most flights?",
            month_name[f.month.value_counts().idxmax()],
        ),
        (
            "What is the name of the airline with the fewest flights?",
            named.name.value_counts().idxmin(),
        ),
    ]
