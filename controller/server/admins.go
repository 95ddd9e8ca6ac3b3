package server

import (
	"cmp"
	"strconv"

	"krikri/controller/fleet"
	"krikri/protocol/operator"
)

// adminAPI holds the handlers of the routes that need the role admin.
type adminAPI struct{ fleet *fleet.Fleet }

func (a adminAPI) issueToken(c *call) error { return callWithJSON(c, a.fleet.Enrolment.IssueToken) }

func (a adminAPI) revokeHost(c *call) error {
	return c.answerJSON(a.fleet.Enrolment.Revoke(c.operator, c.PathValue("host")))
}

func (a adminAPI) listAccounts(c *call) error { return c.answerJSON(a.fleet.Accounts.List()) }

func (a adminAPI) addAccount(c *call) error { return callWithJSON(c, a.fleet.Accounts.Add) }

func (a adminAPI) revokeAccount(c *call) error {
	return a.fleet.Accounts.Revoke(c.operator, c.PathValue("name"))
}

func (a adminAPI) endLogins(c *call) error { return a.fleet.Logins.LogOutEveryone(c.operator) }

func (a adminAPI) activityLog(c *call) error {
	// What is no number reads as one that is out of range, and is refused as such.
	limit, _ := strconv.Atoi(cmp.Or(c.URL.Query().Get("limit"), "100"))
	return c.answerJSON(a.fleet.Views.ActivityLog(limit))
}

func (a adminAPI) manifests(c *call) error { return c.answerDocument(a.fleet.Rotation.Manifests()) }

func (a adminAPI) rotateSigningKey(c *call) error {
	var rotation operator.Rotation
	if err := c.readDocument(&rotation); err != nil {
		return err
	}
	return a.fleet.Rotation.RotateSigningKey(c.operator, &rotation)
}

func (a adminAPI) rotateAuthority(c *call) error { return a.fleet.Rotation.RotateAuthority(c.operator) }
