"""Write examples/houses.csv: made-up house sales, with the kinds of column and gap that real tables have."""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np

ROWS = 1200
PRICE_PER_M2 = {"Old Town": 4600, "Riverside": 3900, "Hillcrest": 3300, "Northfield": 2600, "Millbrook": 2100}
FIRST_DAY = date(2021, 1, 1)


def sale(number: int, random: np.random.Generator) -> dict[str, object]:
    district = str(random.choice(list(PRICE_PER_M2), p=[0.12, 0.18, 0.25, 0.27, 0.18]))
    area = round(random.lognormal(np.log(110), 0.35))
    built = int(random.integers(1900, 2021))
    station = round(random.gamma(2, 0.9) + 0.1, 1)
    garden = random.random() < (0.25 if district == "Old Town" else 0.65)
    day = int(random.integers(4 * 365))

    price = PRICE_PER_M2[district] * 110 * (area / 110) ** 0.85
    price *= 1 + 0.25 * ((built - 1965) / 60) ** 2  # the old and the new sell best
    price *= 0.9 + 0.3 * np.exp(-station)
    price *= 1 + garden * (0.15 if district == "Old Town" else 0.06)
    price *= 1.04 ** (day / 365) * random.lognormal(0, 0.06)
    return {
        "id": f"H{number:04}",
        "sold": FIRST_DAY + timedelta(day),
        "district": district,
        "area_m2": area,
        "bedrooms": max(1, round(area / 38 + random.normal(0, 0.6))),
        "built": "" if random.random() < 0.05 else built,
        "station_km": "" if random.random() < 0.03 else station,
        "garden": "yes" if garden else "no",
        "price": int(round(price, -3)),
    }


def main() -> None:
    random = np.random.default_rng(0)
    sales = [sale(number, random) for number in range(1, ROWS + 1)]
    with (Path(__file__).parents[1] / "examples/houses.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(sales[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(sales)


if __name__ == "__main__":
    main()
