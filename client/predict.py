"""`fitserve predict` as a script: python client/predict.py bp '[5,10]'"""

import sys

from fitserve.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
