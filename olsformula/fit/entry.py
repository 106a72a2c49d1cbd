from olsformula.design.data import prepare
from olsformula.fit.arguments import Caller, new_request
from olsformula.fit.fit import Fit
from olsformula.inference.estimates import Estimates
from olsformula.models.linear import fit_linear

def ols(formula, data=None, **options):
    data = prepare(*new_request(formula, data, Caller(), **options))
    return Fit(Estimates(fit_linear(data, data.design())))
