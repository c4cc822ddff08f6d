package cause

import (
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// rank says how much a kind of evidence is worth. Any link of a higher rank beats all of a lower one.
type rank int

const (
	unranked  rank = iota // A step from format 2 does not say what its evidence was.
	timing                // Nothing but time and place ties the two requests.
	name                  // One object's name is made from the other's.
	reference             // One object points to the other, but another of that name would fit too.
	proof                 // Kubernetes itself guarantees the tie.
)

var rankNames = [...]string{timing: "timing", name: "name", reference: "reference", proof: "proof"}

// kind is a row of the table of evidence.
type kind struct {
	rank rank
	// public is the row as people see it. All links of the kind share it.
	public *incident.Evidence
}

var kinds = map[record.Evidence]kind{}

// evidence adds a row. Its words go on from "linked because", where "it" is the later request's object.
func evidence(id record.Evidence, r rank, words string) record.Evidence {
	kinds[id] = kind{r, &incident.Evidence{Kind: string(id), Rank: rankNames[r], Text: words}}
	return id
}

// The table of evidence. The first column is stored, and shows in JSON.
var (
	ownerUID       = evidence("owner-uid", proof, "its owner reference has the deleted object's UID")
	claimUID       = evidence("claim-uid", proof, "the volume's claim reference has the deleted claim's UID")
	inItsNamespace = evidence("namespace", proof, "it was in the deleted namespace")
	ofDefinition   = evidence("definition", proof, "it was of the deleted definition's kind")
	cordoned       = evidence("cordoned", proof, "that party cordoned the most of the nodes")

	ownerName       = evidence("owner-name", reference, "its owner reference names the deleted object")
	claimName       = evidence("claim-name", reference, "the volume's claim reference names the deleted claim")
	ownerKind       = evidence("owner-kind", reference, "its owner is of a kind that was deleted as a whole")
	onNode          = evidence("node", reference, "the pod ran on that node")
	tracked         = evidence("tracked", reference, "one of its labels or annotations has that object's name as its value")
	listed          = evidence("listed", reference, "that object lists it in its status")
	ownedDefinition = evidence("owned-definition", reference, "the deleted object owned the definition of its kind")
	served          = evidence("served", reference, "it was deleted while the apiserver served that request, which was for the same name")
	lastPod         = evidence("last-pod", reference, "that was the Service's last ready pod")
	selectorChanged = evidence("selector", reference, "the Service lost its endpoints as its selector changed")
	refuserSet      = evidence("refuser-set", reference, "the refusals name what that request set up or changed")
	refuserLost     = evidence("refuser-lost", reference, "the refusals name what that request deleted")
	shutOut         = evidence("shut-out", reference, "kubelets were turned away after that change to who may sign in")

	rolledOut     = evidence("rolled-out", name, "its pods failed soon after that change to their template")
	generatedName = evidence("generated-name", name, "its name is one that the object's controller would give")
	sharedName    = evidence("shared-name", name, "its name holds that object's name")
	namespaceName = evidence("namespace-name", name, "its namespace has that object's name")

	collectorStarted = evidence("collector-started", timing, "the garbage collector was idle, and started at once")
	programStarted   = evidence("program-started", timing, "the program looks after that kind, was idle, and started at once")
	claimJustWent    = evidence("claim-just-went", timing, "the claim had just gone")
	nodeJustChanged  = evidence("node-just-changed", timing, "a node had just been changed or deleted")
	justWritten      = evidence("just-written", timing, "the object had just been written, though the log does not show what changed")
)

// The spans of time that all evidence goes by.
const (
	// atOnce is how soon a controller that has nothing else to do reacts. Real ones take well under a second.
	atOnce = 3 * record.Second / 2
	// soon leaves room for a slow one, where there is more than time to go by.
	soon = 5 * record.Second
	// aMinute is how long a controller takes over one object's dependents, or a provisioner over a disk.
	aMinute = record.Minute
	// ShortWork is for how long a controller is taken to go on, where nothing shows when it is done.
	ShortWork = 2 * record.Minute
	// Memory is for how long a request can be a cause at all. It covers taint eviction, which waits five minutes.
	Memory = 15 * record.Minute
)
