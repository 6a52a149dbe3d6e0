package recipetest

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

// WriteJUnit writes reports as JUnit XML, with a suite for each package.
func WriteJUnit(w io.Writer, reports ...Report) error {
	type failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Time    string   `xml:"time,attr"`
		Failure *failure `xml:"failure"`
		Output  string   `xml:"system-out,omitempty"`
	}
	type suite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}
	var all struct {
		XMLName  xml.Name `xml:"testsuites"`
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Suites   []suite  `xml:"testsuite"`
	}
	for _, report := range reports {
		s := suite{Name: report.Dir, Tests: len(report.Results), Failures: report.Failed()}
		for _, r := range report.Results {
			c := testCase{r.Name, report.Dir, fmt.Sprintf("%.3f", r.Elapsed.Seconds()), nil, strings.Join(r.Output, "\n")}
			if first, _, _ := strings.Cut(r.Failure, "\n"); r.Failure != "" {
				c.Failure = &failure{first, r.Failure}
			}
			s.Cases = append(s.Cases, c)
		}
		all.Suites, all.Tests, all.Failures = append(all.Suites, s), all.Tests+s.Tests, all.Failures+s.Failures
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
