package sdk_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
	"krikri/protocol/module"
)

type args = sdktest.Args

type entry struct {
	A      string `arg:"a,required" json:"a"`
	N      *int   `arg:"n" aliases:"nn" json:"n"`
	Q      string `arg:"q" choices:"p"`
	Secret string `arg:"secret,nolog"`
}

func (entry) Rules() sdk.Rules { return sdk.Rules{MutuallyExclusive: [][]string{{"n", "q"}}} }

type everything struct {
	S        string    `arg:"s" aliases:"text" json:"s,omitempty"`
	P        string    `arg:"p,path" json:"p,omitempty"`
	B        *bool     `arg:"b" json:"b,omitempty"`
	I        int       `arg:"i" json:"i,omitempty"`
	F        float64   `arg:"f" json:"f,omitempty"`
	L        []int     `arg:"l" json:"l,omitempty"`
	LC       []string  `arg:"lc" choices:"a,b"`
	D        *sdk.Dict `arg:"d" json:"d,omitempty"`
	J        string    `arg:"j,json" json:"j,omitempty"`
	C        string    `arg:"c" choices:"yes,no,z" json:"c,omitempty"`
	On       bool      `arg:"on" default:"true"`
	Password string    `arg:"password,nolog"`
	X        string    `arg:"x"`
	Y        string    `arg:"y"`
	Z        string    `arg:"z"`
	W        string    `arg:"w"`
	Sub      []entry   `arg:"sub" json:"sub,omitempty"`
}

func echo() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "test.echo", Rules: sdk.Rules{
		RequiredTogether: [][]string{{"x", "y"}},
		RequiredBy:       []sdk.RequiredBy{{Option: "z", Needs: []string{"x", "y"}}},
		RequiredIf: []sdk.RequiredIf{
			{Option: "w", Equals: "1", Needs: []string{"x", "y"}}, {Option: "w", Equals: "2", Needs: []string{"x", "y"}, Any: true},
		},
	}}, func(_ *sdk.Task, p *everything) (*sdk.Result, error) { return sdk.Changed(false).Set("got", p), nil })
}

// The conversions and messages here are those of ansible-core 2.19.3.

func TestConversions(t *testing.T) {
	h := sdktest.New(t, echo())
	h.Env = []string{"HOME=/home/ada/", "V=v"}
	for _, c := range []struct {
		given args
		want  string
	}{
		{args{"s": args{"a": 1}, "b": "on", "i": "1.0", "f": "2"}, `{'s': "{'a': 1}", 'b': True, 'i': 1, 'f': 2.0}`},
		{args{"text": true, "b": 0, "l": "1,2", "c": true}, `{'s': 'True', 'b': False, 'l': [1, 2], 'c': 'yes'}`},
		{args{"l": 3, "d": "a=1, b='x y'", "j": args{"a": 1}}, `{'l': [3], 'd': {'a': '1', 'b': 'x y'}, 'j': '{"a": 1}'}`},
		{args{"d": `{'a': None, 'b': "it's"}`, "s": nil}, `{'d': {'a': None, 'b': "it's"}}`},
		{args{"p": "~/$V/${V}x/$UNSET_HERE/$"}, `{'p': '/home/ada/v/vx/$UNSET_HERE/$'}`},
		{args{"sub": []args{{"a": 1, "nn": "2"}, {"a": "b"}}}, `{'sub': [{'a': '1', 'n': 2}, {'a': 'b', 'n': None}]}`},
	} {
		if got := sdk.Repr(h.Run("echo", c.given).WantChanged(false).Get("got")); got != c.want {
			t.Errorf("%v gives %s, want %s", c.given, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	h := sdktest.New(t, echo())
	sub := func(a args) args { return args{"sub": []args{a}} }
	for want, given := range map[string]args{
		"argument 'b' is of type list and we were unable to convert to bool: <class 'list'> cannot be converted to a bool":          {"b": []int{1}},
		"argument 'on' is of type NoneType and we were unable to convert to bool: <class 'NoneType'> cannot be converted to a bool": {"on": nil},
		`argument 'i' is of type float and we were unable to convert to int: "1.5" cannot be converted to an int`:                   {"i": 1.5, "unknown": 1},
		`Elements value for option 'l' is of type str and we were unable to convert to int: "'a'" cannot be converted to an int`:    {"l": "a"},
		"argument 'd' is of type str and we were unable to convert to dict: unable to evaluate string as dictionary":                {"d": "{a"},
		`argument 'n' is of type str found in 'sub'. and we were unable to convert to int: "'x'" cannot be converted to an int`:     sub(args{"a": 1, "n": "x"}),
		"Unsupported parameters for (echo) module: sub.k. Supported parameters include: a, n, q, secret (nn).":                      sub(args{"a": 1, "k": 1}),

		"value of lc must be one or more of: a, b. Got no match for: c, d": {"lc": "a,c,d"},
		"parameters are required together: x, y":                           {"x": 1},
		"missing parameter(s) required by 'z': x, y":                       {"z": 1},
		"w is 1 but all of the following are missing: x, y":                {"w": 1},
		"w is 2 but any of the following are missing: x, y":                {"w": 2},
		"missing required arguments: a found in sub":                       sub(args{"n": 1}),
		"value of q must be one of: p, got: x found in sub":                sub(args{"a": 1, "q": "x"}),
		"parameters are mutually exclusive: n|q found in sub":              sub(args{"a": 1, "n": 1, "q": "p"}),
		"dictionary requested, could not parse JSON or key=value":          {"sub": "x"},
	} {
		h.Run("echo", given).WantFailure(want)
	}
}

func TestAliasBesideItsName(t *testing.T) {
	r := sdktest.New(t, echo()).Run("echo", args{"s": "name", "text": "alias"}).Want("got.s", "alias")
	if want := []string{"Both option s and its alias text are set."}; !slices.Equal(r.Warnings, want) {
		t.Errorf("warnings are %q, want %q", r.Warnings, want)
	}
}

func TestSecretsAreMasked(t *testing.T) {
	h := sdktest.New(t, echo())
	r := h.Run("echo", args{"password": "23", "s": "x23x", "i": 1234}).Want("got.s", "x********x").Want("got.i", "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER")
	if shown := sdk.Repr(r.Invocation); strings.Contains(shown, "23") || !strings.Contains(shown, "'on': True") {
		t.Errorf("invocation is %s", shown)
	}
	h.Run("echo", args{"c": "hush", "sub": []args{{"secret": "hush"}}}).WantFailure("value of c must be one of: yes, no, z, got: ********")
}

// do returns a harness whose one module, "do", is a function.
func do(t *testing.T, run func(*sdk.Task) (*sdk.Result, error)) *sdktest.Harness {
	return sdktest.New(t, sdk.New(sdk.Spec{Name: "test.do", Check: true}, func(task *sdk.Task, _ *struct{}) (*sdk.Result, error) { return run(task) }))
}

func TestPanicFailsTheTask(t *testing.T) {
	do(t, func(*sdk.Task) (*sdk.Result, error) { panic("oops") }).Run("do", nil).
		WantFailure(`cannot finish the module "test.do", which crashed: oops. Please report this as a fault in the module`)
}

func TestCheckMode(t *testing.T) {
	sdktest.New(t, echo()).Check("echo", nil).Want("msg", "remote module (echo) does not support check mode")
	do(t, func(task *sdk.Task) (*sdk.Result, error) {
		return nil, task.WriteFile("a", strings.NewReader("a"), sdk.Write{})
	}).Check("do", nil).WantFailure("Task failed: Module failed: cannot change the host in check mode: this is a fault in the module")
}

func TestUnknownModule(t *testing.T) {
	if _, err := sdk.NewRunner().Run(t.Context(), &module.Call{Module: "a.b.c"}, nil); !errors.Is(err, module.ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestMalformedParameters(t *testing.T) {
	type params struct {
		A string `arg:"a,requierd"`
	}
	_, err := sdk.Describe[params](sdk.Spec{}).Options()
	if want := `cannot use sdk_test.params.A as a parameter: its arg tag has the unknown word "requierd"`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
