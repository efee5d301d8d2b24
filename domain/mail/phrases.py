"""The words that mail programs put around a sender's own, in the languages they speak."""

import re

_LABELS = {
    "from": "from|von|de|da|van|fra|från|frá|od|nadawca|lähettäjä|feladó|kimden|gönderen|de la|от|от кого|від"
    "|από|מאת|من|از|dari|từ|จาก|प्रेषक|差出人|送信者|发件人|寄件者|寄件人|보낸 사람"
    "|보낸사람|expéditeur|remitente|mittente",
    "date": "sent|date|gesendet|datum|envoyé|envoyé le|message du|enviado|enviado el|enviada|enviada em"
    "|enviado em|fecha|data|inviato|verzonden|sendt|dato|skickat|wysłano|wysłane|odesláno|odoslané|dátum"
    "|lähetetty|päiväys|päivämäärä|elküldve|küldve|gönderildi|gönderilen"
    "|tarih|trimis|отправлено|дата|надіслано"
    "|στάλθηκε|ημερομηνία|נשלח|תאריך|تاريخ الإرسال|تم الإرسال|التاريخ"
    "|dikirim|terkirim|tanggal|đã gửi|ngày|ส่ง"
    "|วันที่|भेजा गया|送信日時|日付|日時|发送时间|日期|时间|寄件日期|傳送時間|보낸 날짜|보낸날짜|날짜",
    "to": "to|an|à|a|pour|para|aan|til|till|do|komu|vastaanottaja|címzett|kime|alıcı|către|кому|προς|אל|إلى"
    "|kepada|đến|tới|ถึง|प्रति|宛先|收件人|收件者|받는 사람|받는사람",
    "cc": "cc|kopie|kopia|kopi|kopio|copie à|copia|dw|копия|копія|抄送|副本|참조",
    "subject": "subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|emne|ämne|temat|předmět|predmet"
    "|aihe|tárgy|konu|subiect|тема|θέμα|נושא|الموضوع|subjek"
    "|perihal|chủ đề|เรื่อง|विषय|件名|主题|主旨|主題|제목",
}
HEADER_LABELS = {label: header for header, labels in _LABELS.items() for label in labels.split("|")}

WROTE = re.compile(
    r"(?i)\b(?:wrote|writes|schrieb|geschrieben|écrit|escribió|escreveu|escriure|scritto|schreef|geschreven"
    r"|skrev|skrifaði|kirjoitti|kirjutas|napisał\w?|pisze|napsal\w?"
    r"|nap[ií]sal\w?|napisao|írta|scris|yazdı|rašė"
    r"|rakstīja|написал\w?|написа|писал\w?|пишет|написав|пише|έγραψε|כתב\w?|מאת|كتب\w?|نوشت|menulis|viết"
    r"|quoting|zitat von)\b|เขียนว่า|लिखा|写道|寫道|のメール|のメッセージ|書きました|작성|님이 쓴"
)
# A word such as "On", or a date with at most a weekday and a month before its first digit.
ATTRIBUTION_OPENING = re.compile(
    r"(?i)[-\s]*(?:(?:on|at|am|le|el|em|no dia|a|il|in data|op|den|d\.|på|w dniu|dnia|dne|dňa|pe|în|pada|vào"
    r"|στις|בתאריך|ב-|في|در|в|у)\s|在|於|于|เมื่อ|ใน|(?:[^\s\d]{1,12}\s){0,2}\d)"
)
ORIGINAL_MARKER = re.compile(
    r"(?i)^[-_=*#—< ]{2,}+(?:original (?:message|e-?mail)|reply message|original"
    r"|ursprüngliche nachricht|original-?nachricht|antwort nachricht"
    r"|message d['’]origine|(?:message|mail) original"
    r"|mensaje original|mensagem original|messaggio originale|oorspronkelijk bericht|origineel bericht"
    r"|oprindelig (?:besked|meddelelse)|opprinnelig melding|ursprungligt meddelande|originalmeddelande"
    r"|alkuperäinen viesti|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-mail)|pôvodná správa"
    r"|eredeti üzenet|mesaj original|(?:orijinal|özgün) (?:mesaj|ileti)"
    r"|исходное сообщение|вихідне повідомлення"
    r"|αρχικό μήνυμα|הודעה מקורית|الرسالة الأصلية|pesan asli"
    r"|tin nhắn gốc|元のメッセージ|オリジナルメッセージ|原始邮件|原始郵件"
    r"|邮件原件|回复的原邮件|원본 (?:메시지|메일)"
    r"|(?:please )?(?:type your )?reply above this line)[-_=*#—> ]{2,}$"
)
FORWARD_MARKER = re.compile(
    r"(?i)[-= ]*+(?:(?:begin |start of )?forwarded (?:message|e-?mail|by)"
    r"|(?:anfang der )?weitergeleiteten? nachricht"
    r"|(?:début du )?message (?:transféré|réexpédié)|(?:inicio del )?mensaje reenviado"
    r"|(?:início da )?mensagem (?:re)?encaminhada|(?:inizio )?messaggio inoltrato"
    r"|(?:begin )?doorgestuurd bericht"
    r"|(?:start på )?videresendt (?:besked|meddelelse|melding)|vidarebefordrat (?:meddelande|mejl|brev)"
    r"|(?:edelleenlähetetty|välitetty) viesti|wiadomość przekazana|przekazana wiadomość"
    r"|początek przekazywanej wiadomości|přeposlaná zpráva|továbbított (?:üzenet|levél)|mesaj redirecționat"
    r"|(?:yönlendirilen|yönlendirilmiş|iletilen) (?:ileti|mesaj)"
    r"|(?:пересылаемое|пересланное|перенаправленное) сообщение"
    r"|начало переадресованного сообщения|переслане повідомлення"
    r"|προωθημένο μήνυμα|הודעה שהועברה|pesan terusan"
    r"|転送されたメッセージ|転送メッセージ|转发的?邮件|下面是被转发的邮件|轉寄的?郵件|전달된 메[시일]지?)"
    r"(?: ?[:：]$|.{0,120}[-=]{3}$)"
)
FORWARD_SUBJECT = re.compile(
    r"(?i)(?:\[[^\]]{0,40}\] ?)?\[?(?:fwd?|wg|tr|rv|enc|i|doorst|vb|vl"
    r"|pd|ilt|İlt|пересл|πρθ|転送|转发|轉寄|전달) ?[:：]"
)
# Some programs count the replies, as in "Re[2]:". "VS" is left out, since it marks a forward in Norwegian.
REPLY_PREFIX = (
    r"(?:re|aw|antw|antwort|sv|odp|res|r|rif|ré|rép|vá|válasz|ynt|atb|ats|bls|odg|vast|отв|ответ|відп|на"
    r"|απ|σχετ|השב|תשובה|رد|پاسخ|ตอบกลับ|trả lời|回复|回覆|答复|答覆|返信|회신|답장)"
    r" ?(?:\[\d{1,3}\]|\(\d{1,3}\)|\^\d{1,3})?\.? ?[:：]"
)
INLINE_ANSWERS = re.compile(
    r"(?i)\b(?:(?:answers?|answered|comments?|repl(?:y|ies|ied)|responses?|notes)\b.{0,30}"
    r"\b(?:in-?line|below|in (?:red|blue|green|bold|caps))|see (?:in-?line|below)"
    r"|(?:antworten|kommentare|anmerkungen)\b.{0,30}\b(?:unten|im text|in rot)|siehe unten"
    r"|(?:réponses?|commentaires)\b.{0,30}\b(?:ci-dessous|dans le texte|en rouge)|voir ci-dessous"
    r"|(?:respuestas|comentarios|respostas|comentários|risposte|commenti|antwoorden)\b.{0,30}"
    r"\b(?:abajo|en rojo|entre líneas|abaixo|em vermelho|sotto|in rosso|hieronder|in het rood)"
    r"|ответы\b.{0,30}\b(?:ниже|в тексте))|インラインで"
)

_DEVICE = (
    r"(?:iphone|ipad|ipod|android|blackberry|samsung|galaxy|huawei|xiaomi"
    r"|xperia|pixel|nokia|htc|windows|outlook"
    r"|yahoo|aol|gmail|proton ?mail|mail|typeapp|bluemail|superhuman|spark|mobile?|móvil|celular"
    r"|(?:smart|cell)?phone|tablet|device)"
)
_LINK = r"(?: ?[<(]https?://\S+)?"
SENT_FROM = re.compile(
    rf"(?i)(?:(?:sent (?:from|via|with|using)|get(?= outlook)"
    rf"|(?:gesendet|versendet) (?:von|mit|über)|von meinem"
    r"|envoyé (?:de|depuis|à partir d[e'’]|avec)"
    r"|(?:obtenir|télécharger|obtener|obter|baixe o|ottieni|scarica)(?= outlook)"
    r"|enviado (?:desde|do|de|a partir do)|inviato da\w{0,3}"
    r"|(?:verzonden|verstuurd) (?:vanaf|vanuit|met)|sendt fra"
    r"|skickat från|lähetetty|wysłane z|odesláno z|отправлено (?:с|из)|надіслано з|dikirim dari)"
    rf" (?:[\w'’-]+ ){{0,3}}{_DEVICE}[\w®™-]*(?: [\w®™&+/-]+){{0,5}}\.?"
    rf"|{_DEVICE}(?:から送信|에서 보냄|'[ıiu]mdan gönderildi)"
    rf"|(?:发自我的|從我的|从我的|나의) ?.{{0,20}}{_DEVICE}.{{0,8}}"
    rf"|outlook für (?:ios|android) (?:beziehen|herunterladen)){_LINK}"
)
