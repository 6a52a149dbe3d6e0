"""Tests of the mirror by itself."""

load("mirror.star", "company_mirror")

def test_an_image_is_mirrored_once():
    req, task, plan = testing.inputs()
    mirrored = company_mirror.apply(plan.set(image = "alpine:3.22"), req, task)
    assert.eq(mirrored.image, "mirror.example.com/alpine:3.22")
    assert.false(company_mirror.matches(req, task, mirrored))
