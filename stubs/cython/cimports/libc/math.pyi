from math import ceil as ceil
from math import erfc as erfc
from math import exp as exp
from math import expm1 as expm1
from math import fabs as fabs
from math import floor as floor
from math import isnan as isnan
from math import log as log
from math import log1p as log1p
from math import sqrt as sqrt

INFINITY: float
NAN: float
