// Command serve runs a scripted model where a test cannot listen itself, such as in a container. It reads a JSON list
// of replies from a file, answers each conversation with them in turn, and prints each request's body on a line.
//
//	serve ADDRESS REPLIES.json
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"

	"github.com/galley/galley/testdata/fakemodel"
)

func main() {
	data, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	var replies []fakemodel.Reply
	if err := json.Unmarshal(data, &replies); err != nil {
		log.Fatal(err)
	}
	requests := log.New(os.Stdout, "", 0)
	log.Fatal(http.ListenAndServe(os.Args[1], &fakemodel.Server{Script: func(r fakemodel.Request) fakemodel.Reply {
		requests.Print(r.Raw)
		return fakemodel.Turns(replies...)(r)
	}}))
}
