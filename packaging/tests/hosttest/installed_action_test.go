//go:build hosts && system

package hosttest

import (
	"strings"
	"testing"

	st "agentapprovals/packaging/tests/systemtest"
)

// addAction gates a deploy that prints its manifest.
const addAction = `sudo aactl upstream add ops --action deploy --param manifest=file -- /bin/cat '{manifest}'`

// deployThroughTheGate has a host call an action from its sandbox's shell, and then as a tool. Each sends a file of the project.
func deployThroughTheGate(t *testing.T, m *st.Machine, p product) {
	h, _ := launchInstalled(t, m, p, "project")
	h.run("echo 'from the shell of " + h.name + "' >site.yaml")
	h.propose(m, "aacall --note 'As asked' ops deploy manifest=site.yaml",
		`aactl show $id | grep 'As asked'; aactl approve $id $digest`, "from the shell of "+h.name, "is applied")

	h.run("echo 'from a tool of " + h.name + "' >site.yaml")
	h.call("plans-ops", "propose_deploy", `{"manifest":"site.yaml"}`, `"state":"pending"`)
	id, _, _ := strings.Cut(m.Must(t, st.Owner, awaitPlan+"aactl approve $id $digest"), "\n")
	h.call("plans-ops", "get_plan", `{"plan_id":"`+id+`","waitSeconds":30}`, `"exitStatus":0`, "from a tool of "+h.name)
	h.finish()
}
