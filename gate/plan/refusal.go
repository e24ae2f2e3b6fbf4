package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"agentapprovals/gate"
)

// quoting returns a refusal whose details may hold an argument or an upstream's words. The log gets the summary alone.
func quoting(code gate.Code, summary, details string, args ...any) error {
	return &gate.Error{Code: code, Message: summary + ": " + fmt.Sprintf(details, args...), Logged: summary}
}

func (u *Upstream) unavailable(err error) error {
	return quoting(gate.CodeUnavailable, "upstream "+u.Name+" is unavailable", "%.600v", err)
}

func unevaluated(err error) error {
	return quoting(gate.CodeInvalid, "the owner's write table cannot be applied to this call", "%v", err)
}

// refusal is checks.Err, logged by the checks' names: a rule that cannot be evaluated may quote a value.
func (p payload) refusal(checks gate.Checks) error {
	if checks.OK() {
		return nil
	}
	refusal := gate.Refusal(checks.Err())
	refusal.Logged = p.Upstream + ": " + p.Tool + " failed "
	for _, c := range checks {
		if !c.OK {
			refusal.Logged += "[" + c.Name + "]"
		}
	}
	return refusal
}

// refused passes on a refusal by an upstream, whose words may quote the input and so stay out of the log.
func (u *Upstream) refused(err error) error {
	if refusal, ok := errors.AsType[*gate.Error](err); ok {
		return &gate.Error{Code: refusal.Code, Message: refusal.Message, Logged: fmt.Sprintf("upstream %s refused the call: %s", u.Name, refusal.Code)}
	} else if err != nil {
		return u.unavailable(err)
	}
	return nil
}

// named makes a refusal say which call of a batch it is about.
func (p payload) named(err error) error {
	if err == nil || p.number == 0 {
		return err
	}
	refusal, call := *gate.Refusal(err), fmt.Sprintf("call %d: ", p.number)
	refusal.Message, refusal.Logged = call+refusal.Message, call+cmp.Or(refusal.Logged, refusal.Message)
	return &refusal
}

// quoted returns the start of a reply's text on one line. It adds no backslashes, since every output escapes what it shows.
func (r Reply) quoted(limit int) string {
	return `"` + strings.Join(strings.Fields(fmt.Sprintf("%.*s", limit, r.Text)), " ") + `"`
}
