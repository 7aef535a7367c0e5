"""Notes what each of the user's Python statements makes, for the way from a tensor back into other data.

It needs no framework. tracer/session/lines.py has the answer's form.
"""
