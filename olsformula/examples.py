"""Small made-up data sets to try things on."""

import numpy as np
import pandas as pd

# R's draw: set.seed(42); rnorm(30)
_NOISE = (
    1.3709584471466685, -0.5646981713960887, 0.3631284113373392, 0.6328626049610404, 0.40426832314099903,
    -0.10612451609148403, 1.511521997438939, -0.09465903841309756, 2.018423713877042, -0.062714099052421,
    1.3048696542234852, 2.286645392701107, -1.3888607011123393, -0.27878876681737136, -0.13332133639365804,
    0.6359503980700744, -0.2842529214160724, -2.6564554209047757, -2.4404669285755194, 1.3201133457301921,
    -0.30663859407847455, -1.78130843398, -0.17191735575962136, 1.2146746991725987, 1.8951934612649652,
    -0.43046913160619965, -0.25726938276892963, -1.7631630851947802, 0.4600973548312714, -0.6399948759601192,
)  # fmt: skip


def quadratic() -> pd.DataFrame:
    """30 points with X evenly spaced on [-3, 3] and Y = 2 + 0.5 X² + noise.

    Examples:
        >>> quadratic().shape
        (30, 2)
    """
    x = np.linspace(-3, 3, 30)
    return pd.DataFrame({"X": x, "Y": 2 + 0.5 * x**2 + np.array(_NOISE)})


def plants() -> pd.DataFrame:
    """A simulated experiment: 120 plants in 20 trays, with their weight, their flowers and whether they survived.

    Examples:
        >>> list(plants())
        ['tray', 'soil', 'fertiliser', 'light', 'water', 'weight', 'flowers', 'survived']
    """
    random = np.random.RandomState(7)  # the one generator whose stream NumPy keeps fixed
    count, trays = 120, 20
    plant = np.arange(count)
    tray, soil, fed = plant * trays // count, plant % 3, plant % 2
    light, water = random.uniform(2, 12, count).round(1), random.uniform(20, 80, count).round()
    mean = 10 + np.array([0.6, 1.1, 0.7])[soil] * light + np.array([0, 1.5, -1])[soil] + 2 * fed
    return pd.DataFrame(
        {
            "tray": tray + 1,
            "soil": np.array(["clay", "loam", "sand"])[soil],
            "fertiliser": np.array(["no", "yes"])[fed],
            "light": light,
            "water": water,
            "weight": (mean + random.normal(0, 0.6, trays)[tray] + random.normal(0, 1.5, count)).round(1),
            "flowers": random.poisson(np.exp(0.2 + 0.15 * light + 0.3 * fed)),
            "survived": random.uniform(size=count) < 1 / (1 + np.exp(2 - 0.4 * light)),
        }
    )


def panel() -> pd.DataFrame:
    """A simulated panel: 80 firms from 2011 to 2020, of which the `treated` half get a grant from 2016 on.

    The grant raises `sales` by 1 in its first year, and by 0.5 more in each later one. Larger firms get it more
    often. Each unit of `price` lowers sales by 1.5, but firms raise their price when demand is high, so it is
    endogenous; `cost` is its instrument. A unit of `ads` adds 0.8 to this year's sales and 0.4 to next year's.
    `patents` is a count, whose log mean the grant raises by 0.3.

    Examples:
        >>> list(panel())
        ['firm', 'year', 'treated', 'grant', 'ads', 'cost', 'price', 'sales', 'patents']
    """
    random = np.random.RandomState(3)
    firms, years = 80, np.arange(2011, 2021)
    shape = firms, len(years)
    treated = (np.arange(firms) % 2)[:, np.newaxis]
    size = random.normal(0, 2, (firms, 1)) + 2 * treated
    economy = 0.4 * (years - 2011) + random.normal(0, 0.5, len(years))
    grant = treated * (years >= 2016)
    ads = random.uniform(1, 5, (firms, len(years) + 1)).round(1)  # from the year before the first
    cost, demand = random.normal(5, 1, shape).round(2), random.normal(0, 0.8, shape)
    price = (4 + 0.6 * cost + 0.5 * demand + random.normal(0, 0.3, shape)).round(2)
    effect = grant * (1 + 0.5 * (years - 2016))
    sales = 30 + size + economy + effect + 0.8 * ads[:, 1:] + 0.4 * ads[:, :-1] - 1.5 * price + demand
    columns = {
        "firm": np.arange(1, firms + 1)[:, np.newaxis],
        "year": years,
        "treated": treated,
        "grant": grant,
        "ads": ads[:, 1:],
        "cost": cost,
        "price": price,
        "sales": (sales + random.normal(0, 0.5, shape)).round(2),
        "patents": random.poisson(np.exp(0.5 + 0.2 * size + 0.1 * economy + 0.3 * grant)),
    }
    return pd.DataFrame({name: np.broadcast_to(column, shape).ravel() for name, column in columns.items()})


def split_plot() -> pd.DataFrame:
    """A simulated field trial: 8 blocks of 3 plots, each sown with one `variety` and split for 4 doses of nitrogen.

    `nitrogen` is the dose as a factor, and `dose` as a number. Each unit raises the `harvest` by about 6, and
    by 2 more for the variety "cora". Blocks differ in their level and in that slope, and plots in their level.

    Examples:
        >>> list(split_plot())
        ['block', 'plot', 'variety', 'nitrogen', 'dose', 'harvest']
    """
    random = np.random.RandomState(5)
    blocks, varieties, doses = 8, 3, 4
    block, variety, dose = np.indices((blocks, varieties, doses)).reshape(3, -1)
    plot = block * varieties + variety
    level = np.array([60, 62, 68])[variety] + random.normal(0, 7, blocks)[block]
    level += random.normal(0, 4, blocks * varieties)[plot]
    slope = np.array([6, 6, 8])[variety] + random.normal(0, 1.5, blocks)[block]
    return pd.DataFrame(
        {
            "block": np.array(list("ABCDEFGH"))[block],
            "plot": plot + 1,
            "variety": np.array(["alba", "bruna", "cora"])[variety],
            "nitrogen": np.array(["N0", "N1", "N2", "N3"])[dose],
            "dose": dose.astype(float),
            "harvest": (level + slope * dose + random.normal(0, 3, len(plot))).round(1),
        }
    )
