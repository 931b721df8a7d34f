"""The two forms of DERM that its studies compare."""

FORMS = {"default": {}, "published": {"dropout": 0, "jitter": 0, "loss_floor": 0}}
