"""A reference agent that works on Kubernetes incidents with kubectl."""


class Stop(Exception):
    """Why a run cannot start or go on, in words for the person who asked for it."""
