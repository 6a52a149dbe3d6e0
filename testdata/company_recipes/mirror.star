"""Images come from the company's mirror, whichever benchmark named them."""

_MIRROR = "mirror.example.com/"

def _unmirrored(image):
    return image != "" and not image.startswith(_MIRROR)

def _matches(req, task, plan):
    return _unmirrored(plan.image) or _unmirrored(plan.verifier.image)

def _apply(plan, req, task):
    """Pulls images through the company's mirror."""
    if _unmirrored(plan.image):
        plan = plan.set(image = _MIRROR + plan.image)
    if _unmirrored(plan.verifier.image):
        plan = plan.set(verifier = {"image": _MIRROR + plan.verifier.image})
    return plan

company_mirror = recipe(id = "company_mirror", matches = _matches, apply = _apply)
