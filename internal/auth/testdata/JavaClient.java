import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.HexFormat;
import java.util.Map;
import javax.security.auth.Subject;
import javax.security.auth.callback.*;
import javax.security.auth.login.LoginContext;
import javax.security.auth.x500.X500Principal;
import javax.security.sasl.*;

/** The JDK's SASL clients and subject printer, driven by lines of hexadecimal on standard input. */
public class JavaClient {
    static final BufferedReader in = new BufferedReader(new InputStreamReader(System.in));

    static byte[] read() throws Exception {
        return HexFormat.of().parseHex(in.readLine());
    }

    static String readText() throws Exception {
        return new String(read(), StandardCharsets.UTF_8);
    }

    static void write(byte[] data) {
        System.out.println(HexFormat.of().formatHex(data));
    }

    /** Writes each token, reads each reply, and ends with "done" once the server has proved itself. */
    static Void exchange(SaslClient client) throws Exception {
        byte[] token = client.hasInitialResponse() ? client.evaluateChallenge(new byte[0]) : new byte[0];
        while (token != null || !client.isComplete()) {
            write(token == null ? new byte[0] : token);
            byte[] reply = read();
            token = client.isComplete() ? null : client.evaluateChallenge(reply);
        }
        write("done".getBytes());
        return null;
    }

    static void digest(String user, String password) throws Exception {
        exchange(Sasl.createSaslClient(new String[] {"DIGEST-MD5"}, user, "zookeeper", "zk-sasl-md5", null, callbacks -> {
            for (Callback callback : callbacks) {
                if (callback instanceof NameCallback c) c.setName(user);
                if (callback instanceof PasswordCallback c) c.setPassword(password.toCharArray());
                if (callback instanceof RealmCallback c) c.setText(c.getDefaultText());
            }
        }));
    }

    static void kerberos(String mutual) throws Exception {
        LoginContext login = new LoginContext("Client");
        login.login();
        Subject.doAs(login.getSubject(), (PrivilegedExceptionAction<Void>) () -> exchange(Sasl.createSaslClient(
            new String[] {"GSSAPI"}, "alice", "zookeeper", "127.0.0.1", Map.of(Sasl.SERVER_AUTH, mutual), null)));
    }

    public static void main(String[] args) throws Exception {
        while (true) {
            switch (readText()) {
                case "subject" -> write(new X500Principal(read()).getName().getBytes(StandardCharsets.UTF_8));
                case "digest" -> digest(readText(), readText());
                case "kerberos" -> kerberos(readText());
                default -> throw new IllegalArgumentException("unknown command");
            }
        }
    }
}
