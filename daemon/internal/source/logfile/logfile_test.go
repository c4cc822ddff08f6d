package logfile_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/logfile"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// folder is a folder of logs, and the journal that they are followed into.
type folder struct {
	*sourcetest.Rig
	dir string
}

// inFolder runs a test under synctest, so that its sleeps are exact and take no time.
func inFolder(t *testing.T, test func(t *testing.T, f folder)) {
	synctest.Test(t, func(t *testing.T) { test(t, folder{sourcetest.New(t), t.TempDir()}) })
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) source(patterns ...string) *logfile.Source {
	var files config.Files
	for _, pattern := range patterns {
		files.Paths = append(files.Paths, f.path(pattern))
	}
	return logfile.New(files)
}

func (f folder) follow(patterns ...string) (stop func()) { return f.Start(f.source(patterns...)) }

func (f folder) append(name, text string) {
	file := must.Get(os.OpenFile(f.path(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	must.Get(file.WriteString(text))
	must.Do(file.Close())
}

func (f folder) write(name string, numbers ...int) {
	f.append(name, strings.Join(events(numbers...), "\n")+"\n")
}

func (f folder) rename(to string) { must.Do(os.Rename(f.path("audit.log"), f.path(to))) }

func (f folder) copyAndTruncate(to string) {
	f.append(to, string(must.Get(os.ReadFile(f.path("audit.log")))))
	must.Do(os.Truncate(f.path("audit.log"), 0))
}

func (f folder) compress(from, to string) {
	f.append(to, gzipped(string(must.Get(os.ReadFile(f.path(from))))))
	must.Do(os.Remove(f.path(from)))
}

// pause lets time pass, and returns between two polls. A sleep alone may end at the moment of a
// poll, and the order of the lines would then depend on how much of the next change that poll sees.
func pause(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settle lets many polls pass, so that a line read twice would show.
func (f folder) settle(want ...string) {
	pause(15 * time.Second)
	f.Await(want...)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must.Get(w.Write([]byte(text)))
	must.Do(w.Close())
	return packed.String()
}

// event gives an audit event whose number is also its second of the day.
func event(number int) string {
	at := time.Date(2026, 3, 1, 0, 0, number, 0, time.UTC).Format(time.RFC3339)
	return fmt.Sprintf(`{"auditID":"%06d","verb":"delete","user":{"username":"dev"},"stageTimestamp":%q}`, number, at)
}

func events(numbers ...int) (lines []string) {
	for _, number := range numbers {
		lines = append(lines, event(number))
	}
	return lines
}

// rotations are the ways in which audit.log is rotated.
var rotations = map[string]func(folder){
	"the apiserver's rename": func(f folder) { f.rename("audit-2026-03-01T12-00-00.000.log") },
	"the apiserver's gzip":   func(f folder) { f.compress("audit.log", "audit-2026-03-01T12-00-00.000.log.gz") },
	"logrotate's rename":     func(f folder) { f.rename("audit.log.1") },
	"logrotate's dateext":    func(f folder) { f.compress("audit.log", "audit.log-20260301.gz") },
	"copy and truncate":      func(f folder) { f.copyAndTruncate("audit.log.1") },
	"copy, truncate and gzip": func(f folder) {
		f.copyAndTruncate("audit.log.1")
		f.compress("audit.log.1", "audit.log.1.gz")
	},
}

func TestRotation(t *testing.T) {
	for name, rotate := range rotations {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, down %t", name, down), func(t *testing.T) {
				inFolder(t, func(_ *testing.T, f folder) {
					f.write("audit.log", 1, 2)
					f.write("audit-staging.log", 99)
					stop := f.follow("audit.log")
					f.settle(events(1, 2)...)
					if down {
						stop()
					}
					f.write("audit.log", 3)
					rotate(f)
					// The new log is longer than the old offset, so its size gives nothing away.
					f.write("audit.log", 4, 5, 6, 7)
					if down {
						f.follow("audit.log")
					}
					f.settle(events(1, 2, 3, 4, 5, 6, 7)...)
				})
			})
		}
	}
}

// A poll that sees only part of a rotation may leave the old log's last lines to the next poll.
// They are then late, but each line is still delivered once.
func TestARotationDuringAPollLosesNothing(t *testing.T) {
	for name, rotate := range rotations {
		t.Run(name, func(t *testing.T) {
			for range 20 {
				inFolder(t, func(_ *testing.T, f folder) {
					f.write("audit.log", 1, 2)
					f.follow("audit.log")
					// This sleep ends at the moment of a poll, so the two run side by side.
					time.Sleep(time.Second)
					f.write("audit.log", 3)
					rotate(f)
					f.write("audit.log", 4, 5, 6, 7)
					pause(time.Second)
					f.AwaitAnyOrder(events(1, 2, 3, 4, 5, 6, 7)...)
				})
			}
		})
	}
}

func TestAFileThatIsMovedAwayIsReadToItsEnd(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		f.write("audit.log", 1)
		f.follow("audit.log")
		f.settle(event(1))
		f.rename("archived")
		pause(time.Second)
		f.write("archived", 2)
		must.Do(os.Remove(f.path("archived")))
		f.write("audit.log", 3)
		f.settle(events(1, 2, 3)...)
	})
}

func TestAWriterThatKeepsItsOffsetAfterATruncation(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		writer := must.Get(os.Create(f.path("audit.log")))
		defer writer.Close()
		must.Get(fmt.Fprintln(writer, event(1)+strings.Repeat(" ", 10_000)))
		f.follow("audit.log")
		f.settle(event(1))
		f.copyAndTruncate("audit.log.1")
		must.Get(fmt.Fprintln(writer, event(2)))
		f.settle(events(1, 2)...)
	})
}

func TestAHalfWrittenLineWaitsForItsEnd(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		stop := f.follow("audit.log")
		var whole []string
		for number := 1; number <= 2; number++ {
			// The half ends with a brace, and is still no whole event.
			first, second, _ := strings.Cut(event(number), `,"stageTimestamp"`)
			f.append("audit.log", first)
			f.settle(whole...)
			stop()
			stop = f.follow("audit.log")
			f.append("audit.log", `,"stageTimestamp"`+second+"\n")
			whole = append(whole, event(number))
			f.settle(whole...)
		}
	})
}

func TestAFileAsAnEditorSavesIt(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		f.append("audit.log", "\r\n"+event(1))
		f.follow("audit.log")
		f.settle(event(1))
		f.append("audit.log", "\r\n\r\n"+event(2))
		f.settle(events(1, 2)...)
	})
}

func TestAVeryLongLine(t *testing.T) {
	long := `{"auditID":"long","verb":"deletecollection","padding":"` + strings.Repeat("x", 9<<20) + `"}`
	inFolder(t, func(_ *testing.T, f folder) {
		f.append("audit.log.1.gz", gzipped(long+"\n"+event(0)+"\n"))
		f.follow("audit.log")
		f.settle(long, event(0))
		f.append("audit.log", event(1)+"\n"+long[:5<<20])
		f.settle(long, event(0), event(1))
		f.append("audit.log", long[5<<20:]+"\n"+event(2)+"\n")
		f.settle(long, event(0), event(1), long, event(2))
	})
}

func TestFilesAreMergedByTheTimeOfTheirEvents(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		// There are more files than keep their buffers, and they all overlap in time.
		const files = 20
		var all []int
		for number := range 5 * files {
			f.write(fmt.Sprintf("apiserver-%d.log", number*7%files), number)
			all = append(all, number)
		}
		f.compress("apiserver-3.log", "apiserver-3.log.gz")
		f.follow(".")
		f.settle(events(all...)...)
	})
}

func TestADamagedGzipFileLosesOnlyItsRest(t *testing.T) {
	inFolder(t, func(t *testing.T, f folder) {
		packed := gzipped(event(1) + "\n")
		f.append("audit.log.1.gz", packed[:len(packed)-8]+"wrongsum")
		f.write("audit.log", 2)
		f.follow("audit.log")
		f.settle(events(1, 2)...)
		f.AwaitLog("audit.log.1.gz", "checksum")
		if got := f.Metric("unreadable_total"); got != 1 {
			t.Errorf("counted %v as unreadable, want 1", got)
		}
	})
}

func TestDamageInsideAVeryLongLineHoldsUpNoOtherFile(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		packed := gzipped(event(1) + "\n" + `{"padding":"` + strings.Repeat("x", 9<<20))
		f.append("audit.log.1.gz", packed[:len(packed)-8]+"wrongsum")
		f.write("audit.log", 2)
		f.follow("audit.log")
		f.settle(events(1, 2)...)
		f.AwaitLog("audit.log.1.gz", "checksum")
	})
}

func TestStartingFromTheNewest(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		files := config.Files{Paths: []string{f.path("audit.log")}, Start: config.StartNewest}
		f.append("audit.log.1.gz", gzipped(event(1)+"\n"))
		f.write("audit.log", 2)
		stop := f.Start(logfile.New(files))
		f.settle()
		stop()
		f.write("audit.log", 3)
		f.Start(logfile.New(files))
		f.settle(event(3))
	})
}

func TestAPatternThatMatchesNothingHoldsUpNoOther(t *testing.T) {
	inFolder(t, func(_ *testing.T, f folder) {
		f.write("audit.log", 1)
		f.follow("audit.log", "later.log")
		f.settle(event(1))
		f.AwaitLog("no file matches", "later.log")
		f.AwaitDeadlinesWaiting(false)
		f.write("later.log", 2)
		f.settle(events(1, 2)...)
		f.AwaitLog("works again")
	})
}

func TestRandomWritesRotationsAndRestarts(t *testing.T) {
	for seed := range uint64(10) {
		inFolder(t, func(_ *testing.T, f folder) {
			random := rand.New(rand.NewPCG(seed, 0))
			var written []int
			stop := f.follow("audit.log")
			for step := range 150 {
				// The follower polls only while the test sleeps, and must not be half way through a poll now.
				synctest.Wait()
				f.write("audit.log", step)
				written = append(written, step)
				rotated := fmt.Sprint("audit.log.", step)
				switch random.IntN(12) {
				case 0:
					f.rename(rotated)
				case 1:
					f.copyAndTruncate(rotated)
				case 2:
					f.compress("audit.log", rotated+".gz")
				case 3:
					stop()
				case 4, 5:
					stop()
					stop = f.follow("audit.log")
				case 6, 7, 8:
					time.Sleep(300 * time.Millisecond)
				}
			}
			stop()
			f.follow("audit.log")
			f.settle(events(written...)...)
		})
	}
}

func TestCheck(t *testing.T) {
	inFolder(t, func(t *testing.T, f folder) {
		_, err := f.source("audit.log").Check(t.Context())
		sourcetest.WantFailure(t, err, source.Missing, "no file matches")

		f.append("legacy.log", `2017-03-21T03:57:09.106841886-04:00 AUDIT: id="c939d2a7" ip="127.0.0.1" method="GET"`+"\n")
		_, err = f.source("legacy.log").Check(t.Context())
		sourcetest.WantFailure(t, err, source.Other, "--audit-log-format=json")

		f.write("audit.log", 1)
		if found, err := f.source("audit.log").Check(t.Context()); found != "can read 1 file, and the newest holds audit events" {
			t.Errorf("got %q, %v", found, err)
		}
	})
}
