package lane

// alarmPause, in milliseconds, keeps a sink that flaps from raising more than one alarm a minute.
const alarmPause = 60_000

// An Alarm is what people are to be told about a sink.
type Alarm uint8

const (
	NoAlarm Alarm = iota
	AlarmRaised
	AlarmCleared
)

// NextAlarm follows the Settle of a request that was sent. Raised and cleared alternate, also across owners, because the
// journal knows whether an alarm is open. A resume, an edit or a restart ends the state down and not the alarm: for that
// the sink has to answer.
func (l *Lane) NextAlarm(verdict Verdict, now int64) (alarm Alarm) {
	switch open := l.progress.AlarmOpen; {
	case !l.set.format2:
		return NoAlarm
	case !open && l.health.down() && l.health.mayAlarm(now):
		alarm, l.health.alarmedAt = AlarmRaised, now
	case open && !l.health.down() && (verdict == Done || verdict == Reject):
		alarm = AlarmCleared
	default:
		return NoAlarm
	}
	l.progress.AlarmOpen = alarm == AlarmRaised
	l.touch()
	return alarm
}
