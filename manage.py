#!/usr/bin/env python
from grading.cli import main

if __name__ == "__main__":
    main()
