package callbacks

import (
	"encoding/xml"
	"fmt"
	"time"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name    string `xml:"name,attr"`
	Skipped int    `xml:"skipped,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCounts struct {
	Disabled int          `xml:"disabled,attr"`
	Errors   int          `xml:"errors,attr"`
	Failures int          `xml:"failures,attr"`
	Tests    int          `xml:"tests,attr"`
	Time     junitSeconds `xml:"time,attr"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    junitSeconds `xml:"time,attr"`
	Skipped string       `xml:"skipped,omitempty"`
	Error   *junitFault  `xml:"error"`
	Failure *junitFault  `xml:"failure"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// junitSeconds is a span that is written as a decimal number of seconds.
type junitSeconds time.Duration

// MarshalText implements encoding.TextMarshaler.
func (s junitSeconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.6f", time.Duration(s).Seconds()), nil
}

// junitDocument returns the file for one suite of test cases.
func junitDocument(name string, cases []junitCase) ([]byte, error) {
	suite := junitSuite{Name: name, Cases: cases}
	for _, each := range cases {
		suite.Tests++
		suite.Time += each.Time
		switch {
		case each.Error != nil:
			suite.Errors++
		case each.Failure != nil:
			suite.Failures++
		case each.Skipped != "":
			suite.Skipped++
		}
	}
	document, err := xml.MarshalIndent(junitSuites{junitCounts: suite.junitCounts, Suite: suite}, "", "\t")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, document), err
}
