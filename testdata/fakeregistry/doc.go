// Package fakeregistry serves images to the test engine, for what a real registry cannot be made to do. It needs Linux.
package fakeregistry
