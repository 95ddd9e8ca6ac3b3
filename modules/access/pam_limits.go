package access

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

type pamLimitsParams struct {
	Domain  string `arg:"domain,required" doc:"A user, @group, range of ids or *."`
	Type    string `arg:"limit_type,required" choices:"soft,hard,-" doc:"Which limit; a dash is both."`
	Item    string `arg:"limit_item,required" choices:"core,data,fsize,memlock,nofile,rss,stack,cpu,nproc,as,maxlogins,maxsyslogins,priority,locks,sigpending,msgqueue,nice,rtprio,chroot" doc:"What is limited."`
	Value   string `arg:"value,required" doc:"A number, or unlimited."`
	UseMax  bool   `arg:"use_max" default:"false" doc:"Keep the file's value if it is higher."`
	UseMin  bool   `arg:"use_min" default:"false" doc:"Keep the file's value if it is lower."`
	Comment string `arg:"comment" default:"" doc:"A comment for the line."`
	Dest    string `arg:"dest" default:"/etc/security/limits.conf" doc:"The file to edit."`
	Backup  bool   `arg:"backup" default:"false" doc:"Keep a dated copy of the file if it changes."`
}

func pamLimitsModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.general.pam_limits", Doc: "Sets a resource limit for logins.", Check: true, Diff: true}, pamLimits)
}

// amount returns a value's size, or the advice for one that is not valid.
func (p *pamLimitsParams) amount(text string) (size float64, advice string) {
	n, err := strconv.Atoi(text)
	switch {
	case p.Item == "nice" || p.Item == "priority":
		return float64(n), sdk.Pick(err != nil || n < -20 || n > 19, "Value must be a number in the range -20 to 19 inclusive.", "")
	case text == "unlimited" || text == "infinity" || text == "-1":
		return math.Inf(1), ""
	case p.Item != "chroot" && (err != nil || strings.ContainsAny(text, "+-")):
		return 0, "Value must either be 'unlimited', 'infinity' or -1, all of which indicate no limit, or a limit of 0 or larger."
	}
	return float64(n), ""
}

func pamLimits(t *sdk.Task, p *pamLimitsParams) (*sdk.Result, error) {
	content, err := sdk.ReadFile(p.Dest)
	wanted, advice := p.amount(p.Value)
	switch dir := filepath.Dir(p.Dest); {
	case sdk.Exists(p.Dest) && (err != nil || unix.Access(p.Dest, unix.W_OK) != nil):
		return nil, sdk.Failf("%s is not writable. Use sudo", p.Dest)
	case err != nil && unix.Access(dir, unix.W_OK) != nil:
		return nil, sdk.Failf("directory %s is not writable (check presence, access rights, use sudo)", dir)
	case p.UseMax && p.UseMin:
		return nil, sdk.Failf("Cannot use use_min and use_max at the same time.")
	case advice != "":
		return nil, sdk.Failf(" Value of '%s' for item '%s' is invalid. %s Refer to the limits.conf(5) manual pages for more details.", p.Value, p.Item, advice)
	}
	format := func(comment string) string {
		return strings.Join([]string{p.Domain, p.Type, p.Item, p.Value}, "\t") + sdk.Pick(comment != "", "\t#"+comment, "") + "\n"
	}
	lines, msg := slices.Collect(strings.Lines(string(content))), ""
	for i, line := range lines {
		rule, comment, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "#")
		fields := strings.Fields(rule)
		if len(fields) != 4 || !slices.Equal(fields[:3], []string{p.Domain, p.Type, p.Item}) {
			continue
		}
		had, invalid := p.amount(fields[3])
		if stays := invalid == "" && ((p.UseMax && had >= wanted) || (p.UseMin && had <= wanted)); !stays && fields[3] != p.Value {
			lines[i] = format(cmp.Or(p.Comment, comment))
		}
		msg = lines[i]
	}
	after := strings.Join(lines, "")
	if msg == "" {
		msg = format(p.Comment)
		after += sdk.Pick(after == "" || strings.HasSuffix(after, "\n"), "", "\n") + msg
	}
	r := sdk.Changed(after != string(content)).Set("msg", msg).Set("diff", sdk.DictOf("before", content, "after", after))
	if !r.Changed || t.Check {
		return r, nil
	}
	if err := t.BackupIf(p.Backup, p.Dest, r); err != nil {
		return nil, err
	}
	return r, t.WriteFile(sdk.RealPath(p.Dest), strings.NewReader(after), sdk.Write{})
}
