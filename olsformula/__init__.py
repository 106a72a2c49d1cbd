from olsformula.errors import *
from olsformula.fit.entry import ols
